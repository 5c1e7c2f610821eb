package histories

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
)

const (
	ownerAnnotation   = "fieldwarden.io/owner"
	appliedAnnotation = "fieldwarden.io/applied"
	// noRecord owns all of an object that has no entries.
	noRecord = "before-first-apply"
)

// A state is a live object as the oracle reads it. Its raw form is nil if the
// object does not exist.
type state struct {
	raw     []byte
	content object
	nodes   nodes
	entries []entry
}

type entry struct {
	manager, operation, subresource string
	paths                           map[string]bool
}

func (e entry) String() string {
	return strings.TrimSpace(e.manager + " " + e.operation + " " + e.subresource)
}

func (e entry) isPerson() bool {
	return slices.Contains([]string{"kubectl", "kubectl-edit", "kubectl-client-side-apply"}, e.manager) && e.subresource != "status"
}

func (k *kind) read(raw []byte) *state {
	s := &state{raw: raw}
	if raw == nil {
		return s
	}
	decode(raw, &s.content)
	s.nodes = k.nodes(plain(s.content))
	recorded, _ := section(s.content, "metadata")["managedFields"].([]any)
	for _, item := range recorded {
		fields, _ := item.(object)
		e := entry{paths: map[string]bool{}}
		e.manager, _ = fields["manager"].(string)
		e.operation, _ = fields["operation"].(string)
		e.subresource, _ = fields["subresource"].(string)
		e.add("", section(fields, "fieldsV1"))
		s.entries = append(s.entries, e)
	}
	if recorded == nil {
		e := entry{manager: noRecord, operation: "Update", paths: map[string]bool{}}
		for path := range s.nodes {
			e.paths[path] = !within(path, ".status")
		}
		s.entries = []entry{e}
	}
	return s
}

func decode(raw []byte, into any) {
	if err := json.Unmarshal(raw, into); err != nil {
		panic(err)
	}
}

// add reads a tree in the FieldsV1 format.
func (e entry) add(at string, tree object) {
	if len(tree) == 0 || tree["."] != nil {
		e.paths[storedPath(at)] = true
	}
	for key := range tree {
		var v any
		switch sort, rest, _ := strings.Cut(key, ":"); sort {
		case "f":
			e.add(at+fieldStep(rest), section(tree, key))
		case "v":
			decode([]byte(rest), &v)
			e.add(at+valueStep(v), section(tree, key))
		case "k":
			var keys object
			decode([]byte(rest), &keys)
			e.add(at+keyStep(keys), section(tree, key))
		}
	}
}

func (s *state) owners(path string) []entry {
	return slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool { return !e.paths[path] })
}

func (s *state) stillOwns(e entry, path string) bool {
	return slices.ContainsFunc(s.owners(path), func(owner entry) bool { return owner.String() == e.String() })
}

func (s *state) annotation(name string) any {
	return section(s.content, "metadata", "annotations")[name]
}

// plain copies an object without its identity and without what the server and
// fieldwarden note in it.
func plain(content object) object {
	content = clone(content)
	delete(content, "apiVersion")
	delete(content, "kind")
	for _, name := range []string{"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(section(content, "metadata"), name)
	}
	delete(section(content, "metadata", "annotations"), ownerAnnotation)
	delete(section(content, "metadata", "annotations"), appliedAnnotation)
	return content
}

// storedPath and stored turn a Secret's stringData into its data.
func storedPath(path string) string {
	if within(path, ".stringData") {
		return ".data" + strings.TrimPrefix(path, ".stringData")
	}
	return path
}

func stored(manifest object) object {
	manifest = clone(manifest)
	for key, v := range section(manifest, "stringData") {
		if manifest["data"] == nil {
			manifest["data"] = object{}
		}
		value, _ := v.(string)
		section(manifest, "data")[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(manifest, "stringData")
	return manifest
}

// differences returns the leaves whose values differ, and the lists whose common
// items stand in another order.
func differences(a, b nodes) (paths []string) {
	for _, all := range []nodes{a, b} {
		for path, n := range all {
			if n.leaf && a.text(path) != b.text(path) || !sameOrder(a[path], b[path]) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func sameOrder(a, b *node) bool {
	if a == nil || b == nil {
		return true
	}
	common := func(steps, others []string) []string {
		return slices.DeleteFunc(steps, func(step string) bool { return !slices.Contains(others, step) })
	}
	return slices.Equal(common(a.order(), b.order()), common(b.order(), a.order()))
}

// allocated reports whether the server chooses a field's value.
func allocated(path string) bool {
	return strings.HasPrefix(path, ".spec.clusterIP") || strings.HasPrefix(path, ".spec.ipFamil") || strings.HasSuffix(path, ".nodePort")
}

// kept reports whether a take-over or revert leaves a field alone unless the
// manifest sets it.
func kept(path string) bool {
	return allocated(path) || path == ".spec.replicas" || within(path, ".status") || within(path, ".metadata.finalizers") ||
		strings.HasSuffix(path, `["kubectl.kubernetes.io/restartedAt"]`)
}

// isDefault reports whether the server would put a leaf there by itself.
func (n *node) isDefault() bool {
	return n.shape == nil || n.shape.computed || n.shape.preset != nil && text(n.shape.preset) == text(n.value)
}

// means reports whether a live value is what the server makes of a manifest's:
// with defaults inside, and quantities in its own spelling.
func (s *shape) means(wanted, live any) bool {
	switch wanted := wanted.(type) {
	case object:
		fields, _ := live.(object)
		for name, v := range fields {
			if _, set := wanted[name]; !set && !(&node{shape: s.field(name), value: v}).isDefault() {
				return false
			}
		}
		for name, v := range wanted {
			if !s.field(name).means(v, fields[name]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(wanted, items, s.item.means)
	}
	return text(wanted) == text(live) || wanted == "0.5" && live == "500m"
}
