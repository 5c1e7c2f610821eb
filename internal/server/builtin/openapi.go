package builtin

import (
	"bytes"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/recorded"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// schemasFor returns the schemas that the documents of some group versions need.
func schemasFor(include func(recorded.GroupVersion) bool) (map[string]*spec.Schema, error) {
	api, texts := recorded.Load(), map[string]json.RawMessage{}
	for _, gv := range api.GroupVersions {
		if include(gv) {
			api.Referenced(gv.Paths, texts)
		}
	}
	schemas := make(map[string]*spec.Schema, len(texts))
	for name, text := range texts {
		schemas[name] = &spec.Schema{}
		if err := json.Unmarshal(text, schemas[name]); err != nil {
			return nil, fmt.Errorf("recorded schema %s: %w", name, err)
		}
	}
	return schemas, nil
}

// typeConverters has the merge schema of each group, parsed when a cluster first needs it.
var typeConverters = sync.OnceValue(func() map[string]func() (managedfields.TypeConverter, error) {
	converters := map[string]func() (managedfields.TypeConverter, error){}
	for _, gv := range recorded.Load().GroupVersions {
		converters[gv.Group] = sync.OnceValues(func() (managedfields.TypeConverter, error) {
			schemas, err := schemasFor(func(other recorded.GroupVersion) bool { return other.Group == gv.Group })
			if err != nil {
				return nil, err
			}
			return managedfields.NewTypeConverter(schemas, false)
		})
	}
	return converters
})

// GroupVersions returns the built-in part of discovery. Callers share it and must not change it.
var GroupVersions = sync.OnceValue(func() []crdserver.GroupVersion {
	var versions []crdserver.GroupVersion
	for _, gv := range recorded.Load().GroupVersions {
		hash := fmt.Sprintf("%X", sha512.Sum512(fmt.Appendf(nil, "%x %s", recorded.Digest(), gv.Name())))
		version := crdserver.GroupVersion{GroupVersion: gv.Name(), OpenAPIV3: crdserver.Document{
			Hash: func() (string, error) { return hash, nil },
			JSON: sync.OnceValues(func() ([]byte, error) { return openAPIV3(gv) }),
		}}
		for _, resource := range Resources() {
			if resource.GroupVersion == gv.Name() {
				version.Resources = append(version.Resources, resource.APIResource)
			}
		}
		versions = append(versions, version)
	}
	return versions
})

func info() *spec.Info {
	return &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: recorded.Load().Version.GitVersion}}
}

func openAPIV3(gv recorded.GroupVersion) ([]byte, error) {
	schemas, err := schemasFor(func(other recorded.GroupVersion) bool { return other.Name() == gv.Name() })
	if err != nil {
		return nil, err
	}
	describe(schemas, gv)
	return json.Marshal(struct {
		OpenAPI    string           `json:"openapi"`
		Info       *spec.Info       `json:"info"`
		Paths      json.RawMessage  `json:"paths"`
		Components spec3.Components `json:"components"`
	}{"3.0.0", info(), gv.Paths, spec3.Components{Schemas: schemas}})
}

// OpenAPIV2 returns the built-in kinds in the older format, which Helm and kubectl's fallbacks read.
var OpenAPIV2 = sync.OnceValues(func() (*spec.Swagger, error) {
	definitions := spec.Definitions{}
	for name, text := range recorded.Load().Schemas {
		var definition spec.Schema
		if err := json.Unmarshal(bytes.ReplaceAll(text, []byte("#/components/schemas/"), []byte("#/definitions/")), &definition); err != nil {
			return nil, fmt.Errorf("recorded schema %s: %w", name, err)
		}
		downgrade(&definition)
		definitions[name] = definition
	}
	paths := map[string]spec.PathItem{}
	for _, gv := range recorded.Load().GroupVersions {
		if !slices.ContainsFunc(Resources(), func(r Resource) bool { return r.GroupVersion == gv.Name() }) {
			continue
		}
		var items map[string]*spec3.Path
		if err := json.Unmarshal(gv.Paths, &items); err != nil {
			return nil, fmt.Errorf("recorded paths of %s: %w", gv.Name(), err)
		}
		for path, item := range items {
			if item.Patch != nil && strings.HasSuffix(path, "}") {
				paths[path] = spec.PathItem{PathItemProps: spec.PathItemProps{Patch: patchOperation(item.Patch)}}
			}
		}
	}
	return &spec.Swagger{SwaggerProps: spec.SwaggerProps{
		Swagger: "2.0", Info: info(), Paths: &spec.Paths{Paths: paths}, Definitions: handler.PruneDefaults(definitions),
	}}, nil
})

// downgrade removes allOf and oneOf, which OpenAPI v2 lacks.
func downgrade(s *spec.Schema) {
	if len(s.AllOf) == 1 {
		s.Ref, s.AllOf = s.AllOf[0].Ref, nil
	}
	if len(s.OneOf) > 0 {
		s.Type, s.OneOf = spec.StringOrArray{"string"}, nil
	}
	for name, property := range s.Properties {
		downgrade(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		downgrade(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		downgrade(s.AdditionalProperties.Schema)
	}
}

// patchOperation keeps what tells a client that the server has dry runs and field validation for a kind.
func patchOperation(from *spec3.Operation) *spec.Operation {
	to := &spec.Operation{VendorExtensible: from.VendorExtensible, OperationProps: spec.OperationProps{
		ID:       from.OperationId,
		Consumes: slices.Sorted(maps.Keys(from.RequestBody.Content)),
		Responses: &spec.Responses{ResponsesProps: spec.ResponsesProps{
			StatusCodeResponses: map[int]spec.Response{200: {ResponseProps: spec.ResponseProps{Description: "OK"}}},
		}},
	}}
	for _, parameter := range from.Parameters {
		to.Parameters = append(to.Parameters, spec.Parameter{
			ParamProps:   spec.ParamProps{Name: parameter.Name, In: parameter.In},
			SimpleSchema: spec.SimpleSchema{Type: parameter.Schema.Type[0]},
		})
	}
	return to
}
