package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/recorded"
)

// object is a JSON object. OpenAPI's Go types would add and reorder fields on the way through.
type object = map[string]any

type document struct {
	Paths      map[string]object `json:"paths"`
	Components struct {
		Schemas map[string]object `json:"schemas"`
	} `json:"components"`
}

func record(ctx context.Context, config *rest.Config) (*recorded.API, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	info, err := client.ServerVersion()
	if err != nil {
		return nil, err
	}
	groups, err := client.ServerGroups()
	if err != nil {
		return nil, err
	}
	api := &recorded.API{Version: version.Info{Major: info.Major, Minor: info.Minor, GitVersion: info.GitVersion}}
	schemas := map[string]object{}
	for _, group := range groups.Groups {
		for _, v := range group.Versions {
			gv, err := recordVersion(ctx, client, schema.GroupVersion{Group: group.Name, Version: v.Version}, schemas)
			if err != nil {
				return nil, fmt.Errorf("recording %s: %w", v.GroupVersion, err)
			}
			api.GroupVersions = append(api.GroupVersions, gv)
		}
	}
	if err := addNewerFields(schemas); err != nil {
		return nil, err
	}
	api.Schemas = map[string]json.RawMessage{}
	for name, definition := range schemas {
		if api.Schemas[name], err = json.Marshal(definition); err != nil {
			return nil, err
		}
	}
	return api, nil
}

func recordVersion(ctx context.Context, client *discovery.DiscoveryClient, gv schema.GroupVersion, schemas map[string]object) (recorded.GroupVersion, error) {
	result := recorded.GroupVersion{Group: gv.Group, Version: gv.Version}
	list, err := client.ServerResourcesForGroupVersion(gv.String())
	if err != nil {
		return result, err
	}
	result.Resources = list.APIResources
	doc, err := fetchDocument(ctx, client.RESTClient(), gv)
	if err != nil {
		return result, err
	}
	for name, definition := range doc.Components.Schemas {
		dropDescriptions(definition)
		schemas[name] = definition
	}
	for name, item := range doc.Paths {
		if strings.Contains(name, "/watch/") || strings.Contains(name, "/proxy") {
			delete(doc.Paths, name)
		}
		trimPath(item)
	}
	result.Paths, err = json.Marshal(doc.Paths)
	return result, err
}

// fetchDocument waits, because a server that has just started publishes its documents one by one.
func fetchDocument(ctx context.Context, client rest.Interface, gv schema.GroupVersion) (doc document, err error) {
	root := "apis"
	if gv.Group == "" {
		root = "api"
	}
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		text, err := client.Get().AbsPath(path.Join("/openapi/v3", root, gv.Group, gv.Version)).SetHeader("Accept", "application/json").DoRaw(ctx)
		return err == nil && json.Unmarshal(text, &doc) == nil, nil
	})
	return doc, err
}

// dropDescriptions removes prose. A property that is named "description" has an object for a value, and stays.
func dropDescriptions(value any) {
	switch value := value.(type) {
	case object:
		if _, ok := value["description"].(string); ok {
			delete(value, "description")
		}
		for _, child := range value {
			dropDescriptions(child)
		}
	case []any:
		for _, child := range value {
			dropDescriptions(child)
		}
	}
}

// trimPath keeps what clients read: each operation's kind and successful answer, and a patch's parameters and types.
func trimPath(item object) {
	dropDescriptions(item)
	for method, value := range item {
		operation, ok := value.(object)
		if !ok {
			continue
		}
		answer := object{"description": "OK"}
		if text := dig(operation, "responses", "200", "content", "application/json"); text != nil {
			answer["content"] = object{"application/json": text}
		}
		operation["responses"] = object{"200": answer}
		delete(operation, "tags")
		if method != "patch" {
			delete(operation, "parameters")
			delete(operation, "requestBody")
		}
	}
}

func dig(value object, keys ...string) object {
	for _, key := range keys {
		value, _ = value[key].(object)
	}
	return value
}
