package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/recorded"
)

// aboutOneProcess are the resources whose objects tell of the recorded process, and not of every server.
var aboutOneProcess = []string{"events", "events.events.k8s.io", "leases.coordination.k8s.io"}

var serversPort = regexp.MustCompile(`"targetPort":\d+`)

// recordObjects writes a file for each resource that has objects, with one object on each line.
func recordObjects(ctx context.Context, config *rest.Config, api *recorded.API, folder string) error {
	time.Sleep(3 * time.Second) // the server makes some objects just after it reports ready
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	earlier, err := filepath.Glob(filepath.Join(folder, "*.jsonl"))
	if err != nil {
		return err
	}
	for _, file := range earlier {
		if err := os.Remove(file); err != nil {
			return err
		}
	}
	for _, gv := range api.GroupVersions {
		for _, resource := range gv.Resources {
			name := schema.GroupResource{Group: gv.Group, Resource: resource.Name}.String()
			if !slices.Contains(resource.Verbs, "watch") || slices.Contains(aboutOneProcess, name) {
				continue
			}
			lines, err := listLines(ctx, client.Resource(gv.Name().WithResource(resource.Name)))
			if err == nil && len(lines) > 0 {
				err = os.WriteFile(filepath.Join(folder, name+".jsonl"), lines, 0o644)
			}
			if err != nil {
				return fmt.Errorf("recording %s: %w", name, err)
			}
		}
	}
	return nil
}

func listLines(ctx context.Context, resource dynamic.ResourceInterface) (lines []byte, err error) {
	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		unstructured.RemoveNestedField(item.Object, "metadata", "uid")
		unstructured.RemoveNestedField(item.Object, "metadata", "resourceVersion")
		dropKeys(item.Object, "creationTimestamp", "time", "lastTransitionTime")
		line, err := item.MarshalJSON() // it ends the line
		if err != nil {
			return nil, err
		}
		lines = append(lines, serversPort.ReplaceAll(line, []byte(recorded.TargetPort))...)
	}
	return lines, nil
}

// dropKeys removes keys at any depth.
func dropKeys(value any, keys ...string) {
	switch value := value.(type) {
	case object:
		for key, child := range value {
			if slices.Contains(keys, key) {
				delete(value, key)
			}
			dropKeys(child, keys...)
		}
	case []any:
		for _, child := range value {
			dropKeys(child, keys...)
		}
	}
}
