package conformance

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

const (
	jsonType  = "application/json"
	applyType = types.ApplyYAMLPatchType
	// memberLabel marks the objects of one scenario, for lists and watches to select.
	memberLabel = "conformance"
)

// stage sends one scenario's requests for one object. Its modifiers return a changed copy.
type stage struct {
	ctx         context.Context
	suite       *suite
	kind        Kind
	name        string
	id          string    // the name of the scenario's first object
	used        *[]string // the names to delete afterwards
	subresource string
	query       map[string]string
}

func (s *stage) failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (s *stage) with(parameter, value string) *stage {
	changed := *s
	changed.query = map[string]string{parameter: value}
	maps.Copy(changed.query, s.query)
	return &changed
}

func (s *stage) force() *stage  { return s.with("force", "true") }
func (s *stage) dryRun() *stage { return s.with("dryRun", "All") }

func (s *stage) on(subresource string) *stage {
	changed := *s
	changed.subresource = subresource
	return &changed
}

func (s *stage) status() *stage { return s.on("status") }
func (s *stage) scale() *stage  { return s.on("scale") }

// sibling is a stage for a further object.
func (s *stage) sibling(suffix string) *stage {
	changed := *s
	changed.name = s.id + "-" + suffix
	*s.used = append(*s.used, changed.name)
	return &changed
}

// field, statusField and count return the kind's fields with their nth value.
func (s *stage) field(n int) doc { return at(s.kind.Field.Path, s.kind.Field.Values[n-1]) }
func (s *stage) statusField(n int) doc {
	return at(s.kind.StatusField.Path, s.kind.StatusField.Values[n-1])
}
func (s *stage) count(n int) doc { return at(s.kind.ScalePath, n) }

// member is the label that [stage.members] selects.
func (s *stage) member() doc     { return label(memberLabel, s.id) }
func (s *stage) members() *stage { return s.with("labelSelector", memberLabel+"="+s.id) }

func (s *stage) identity() doc {
	gvk := s.kind.GroupVersionKind
	return doc{"apiVersion": gvk.GroupVersion().String(), "kind": gvk.Kind, "metadata": doc{"name": s.name}}
}

// manifest is a valid object with the parts on top. For status it has nothing but the parts.
func (s *stage) manifest(parts ...doc) doc {
	if s.subresource != "" {
		return tree.Merge(s.identity(), tree.Merge(parts...))
	}
	base, _ := normalize(s.kind.Base) // checked when the suite started
	return tree.Merge(base, s.identity(), tree.Merge(parts...))
}

func collectionPath(kind Kind, namespace string) string {
	gvk := kind.GroupVersionKind
	root := path.Join("/apis", gvk.Group, gvk.Version)
	if gvk.Group == "" {
		root = path.Join("/api", gvk.Version)
	}
	if !kind.ClusterScoped {
		root = path.Join(root, "namespaces", namespace)
	}
	return path.Join(root, kind.Resource)
}

func (s *stage) request(method, name string) *rest.Request {
	r := s.suite.client.Verb(method).AbsPath(collectionPath(s.kind, s.suite.namespace), name, s.subresource).SetHeader("Accept", jsonType)
	for parameter, value := range s.query {
		r.Param(parameter, value)
	}
	return r
}

func (s *stage) send(method, name, manager, contentType string, body any) *answer {
	r := s.request(method, name)
	if manager != "" {
		r.Param("fieldManager", manager)
	}
	a := &answer{stage: s}
	a.request = strings.TrimSpace(method + " " + r.URL().RequestURI() + " " + contentType)
	if body != nil {
		r.SetHeader("Content-Type", contentType).Body([]byte(show(body)))
		a.request += " " + show(body)
	}
	result := r.Do(s.ctx)
	data, err := result.StatusCode(&a.code).Raw()
	if a.code == 0 {
		s.failf("%s\nhad no answer: %v", a.request, err)
	}
	a.warnings = len(result.Warnings())
	if utiljson.Unmarshal(data, &a.body) != nil {
		a.body = doc{"message": string(data)}
	}
	return a
}

func (s *stage) get() *answer  { return s.send(http.MethodGet, s.name, "", "", nil) }
func (s *stage) list() *answer { return s.send(http.MethodGet, "", "", "", nil) }

// live reads the object, which must exist.
func (s *stage) live() *answer {
	plain := *s
	plain.subresource, plain.query = "", nil
	return plain.get().ok()
}

func (s *stage) create(manager string, parts ...doc) *answer {
	return s.send(http.MethodPost, "", manager, jsonType, s.manifest(parts...))
}

func (s *stage) apply(manager string, parts ...doc) *answer {
	return s.patch(manager, applyType, s.manifest(parts...))
}

func (s *stage) put(manager string, parts ...doc) *answer {
	return s.send(http.MethodPut, s.name, manager, jsonType, tree.Merge(parts...))
}

// update reads the object, changes it and puts it back.
func (s *stage) update(manager string, parts ...doc) *answer {
	return s.put(manager, s.live().body, tree.Merge(parts...))
}

func (s *stage) patch(manager string, patchType types.PatchType, body any) *answer {
	return s.send(http.MethodPatch, s.name, manager, string(patchType), body)
}

func (s *stage) mergePatch(manager string, parts ...doc) *answer {
	return s.patch(manager, types.MergePatchType, tree.Merge(parts...))
}

func (s *stage) jsonPatch(manager string, operations ...doc) *answer {
	return s.patch(manager, types.JSONPatchType, operations)
}

func operation(op, path string, value any) doc {
	return doc{"op": op, "path": "/" + strings.Join(keys(path), "/"), "value": value}
}

func (s *stage) delete(options ...doc) *answer {
	return s.send(http.MethodDelete, s.name, "", jsonType, tree.Merge(doc{"apiVersion": "v1", "kind": "DeleteOptions"}, tree.Merge(options...)))
}

// stale stores the object twice, and returns the resourceVersion that it had in between.
func (s *stage) stale() string {
	first := s.apply("a", s.field(1)).created()
	if second := s.apply("a", s.field(2)).ok(); second.version() == first.version() {
		second.failf("the resourceVersion did not move")
	}
	return first.version()
}

// keeps runs the steps, and demands that they leave the stored object as it was.
func (s *stage) keeps(steps func()) {
	before := s.live()
	steps()
	if after := s.live(); show(after.body) != show(before.body) {
		s.failf("the stored object changed\nfrom %s\nto   %s", show(before.body), show(after.body))
	}
}

// unset returns the kind's field as an object that never set it has it: absent, or its default.
func (s *stage) unset() doc {
	return at(s.kind.Field.Path, lookup(s.sibling("bare").apply("a").created().body, s.kind.Field.Path))
}

// cleanUp does what it can: a leftover is no verdict on the server.
func (s *stage) cleanUp() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), scenarioTimeout)
	defer cancel()
	for _, name := range *s.used {
		data, _ := s.request(http.MethodDelete, name).Param("propagationPolicy", "Background").DoRaw(ctx)
		if strings.Contains(string(data), `"finalizers"`) {
			s.request(http.MethodPatch, name).SetHeader("Content-Type", string(types.MergePatchType)).Body([]byte(`{"metadata":{"finalizers":null}}`)).Do(ctx)
		}
	}
}
