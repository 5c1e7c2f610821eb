package file

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// fields parses the paths of a kind, and makes sure that no value could be lost between them.
func (c *checker) fields(text kindText) Fields {
	if len(text.Fields) == 0 {
		c.fail([]any{"fields"}, "must map at least one path, such as {view: .spec, backing: .spec.values}")
		return nil
	}
	before := len(c.problems)
	fields := make(Fields, len(text.Fields))
	for i, pair := range text.Fields {
		var err error
		if fields[i].view, err = parseViewPath(pair.View, text.View.schema); err != nil {
			c.fail([]any{"fields", i, "view"}, "%v", err)
		}
		if fields[i].backing, err = parseBackingPath(pair.Backing, text.Backing); err != nil {
			c.fail([]any{"fields", i, "backing"}, "%v", err)
		}
	}
	if len(c.problems) > before {
		return nil
	}
	c.overlaps(fields)
	c.statusStaysApart(fields)
	c.coverage(fields, text.View.schema, nil, []any{"view", "schema"})
	c.scale(text.View)
	if len(c.problems) == before {
		c.types(fields, text)
	}
	return fields
}

// scale refuses what a CRD allows: a replica count that is pruned from every write.
func (c *checker) scale(view viewText) {
	if view.Scale == nil || !strings.HasPrefix(view.Scale.SpecReplicasPath, ".") {
		return // The validation of the CRD names the second.
	}
	path := strings.Split(view.Scale.SpecReplicasPath[1:], ".")
	if last, err := propertyAt(view.schema, path); err != nil && !isOpen(last) {
		c.fail([]any{"view", "scale", "specReplicasPath"}, "%v", err)
	}
}

// propertyAt returns the schema of a path. With an error, it returns the last one on the way.
func propertyAt(schema *apiextensionsv1.JSONSchemaProps, path []string) (*apiextensionsv1.JSONSchemaProps, error) {
	for i, name := range path {
		property, ok := schema.Properties[name]
		if !ok {
			return schema, errors.New("the view's schema has no property " + Format(path[:i+1]))
		}
		schema = &property
	}
	return schema, nil
}

func (c *checker) overlaps(fields Fields) {
	overlap := func(a, b []string) bool { return isWithin(a, b) || isWithin(b, a) }
	for i, f := range fields {
		if at := slices.IndexFunc(fields[:i], func(g field) bool { return overlap(f.view, g.view) }); at >= 0 {
			c.fail([]any{"fields", i, "view"}, "overlaps %s, which is mapped already", Format(fields[at].view))
		}
		if at := slices.IndexFunc(fields[:i], func(g field) bool { return overlap(f.backing, g.backing) }); at >= 0 {
			c.fail([]any{"fields", i, "backing"}, "overlaps %s, which is mapped already", Format(fields[at].backing))
		}
	}
}

// statusStaysApart refuses what would need a write to the backing object and one to its status at once.
func (c *checker) statusStaysApart(fields Fields) {
	inStatus := slices.ContainsFunc(fields, func(f field) bool { return f.backing[0] == "status" })
	for i, f := range fields {
		switch {
		case f.view[0] != "status" && f.backing[0] == "status":
			c.fail([]any{"fields", i, "backing"}, "only the view's status can be mapped to the backing object's status")
		case f.view[0] == "status" && f.backing[0] != "status" && inStatus:
			c.fail([]any{"fields", i, "backing"}, "must be under .status, as the rest of the view's status is")
		}
	}
}

// coverage reports each field of the schema that a user could write and nothing would store.
func (c *checker) coverage(fields Fields, schema *apiextensionsv1.JSONSchemaProps, path []string, place []any) {
	if slices.ContainsFunc(fields, func(f field) bool { return isWithin(path, f.view) }) {
		return
	}
	if !slices.ContainsFunc(fields, func(f field) bool { return isWithin(f.view, path) }) {
		c.fail(place, "no entry of fields maps %s, so its value would be lost", Format(path))
		return
	}
	if isOpen(schema) {
		c.fail(place, "allows any key, but fields maps only some of them: map it as a whole, or list its properties")
	}
	for _, name := range sortedKeys(schema.Properties) {
		if len(path) > 0 || !IsEnvelope(name) {
			property := schema.Properties[name]
			c.coverage(fields, &property, slices.Concat(path, []string{name}), slices.Concat(place, []any{"properties", name}))
		}
	}
}

func isOpen(schema *apiextensionsv1.JSONSchemaProps) bool {
	return schema.AdditionalProperties != nil || (schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields)
}

// IsEnvelope tells the top-level keys that every object has from those of its content.
func IsEnvelope(name string) bool {
	return name == "apiVersion" || name == "kind" || name == "metadata"
}

func parseViewPath(text string, schema *apiextensionsv1.JSONSchemaProps) ([]string, error) {
	path, err := parsePath(text)
	if err != nil {
		return nil, err
	}
	if IsEnvelope(path[0]) {
		return nil, errors.New("the view's apiVersion, kind and metadata need no mapping")
	}
	if _, err := propertyAt(schema, path); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(path, func(name string) bool { return strings.HasPrefix(name, "_") }) {
		return nil, errors.New(`keys that start with "_" are hidden from a view`)
	}
	return path, nil
}

func parseBackingPath(text string, backing Backing) ([]string, error) {
	path, err := parsePath(text)
	if err != nil || !IsEnvelope(path[0]) {
		return path, err
	}
	if len(path) != 3 || path[0] != "metadata" || (path[1] != "labels" && path[1] != "annotations") {
		return nil, errors.New(`the backing object's apiVersion, kind and metadata cannot be mapped, ` +
			`except for one label or annotation, such as .metadata.labels["KEY"]`)
	}
	key := path[2]
	if path[1] == "annotations" {
		key = strings.ToLower(key) // As a server does before it checks one.
	}
	if faults := content.IsLabelKey(key); len(faults) > 0 {
		return nil, errors.New("bad key: " + faults[0])
	}
	if _, selects := backing.Labels[path[2]]; selects && path[1] == "labels" {
		return nil, errors.New("this label selects the backing objects, so users must not change it")
	}
	if backing.KeyPrefix != "" && strings.HasPrefix(path[2], backing.KeyPrefix) {
		return nil, errors.New("this key starts with keyPrefix, so it is reserved for the view's own labels and annotations")
	}
	if domain, _, _ := strings.Cut(path[2], "/"); strings.HasSuffix("."+domain, ".fieldwarden.io") {
		return nil, errors.New("keys under fieldwarden.io are reserved for the projector")
	}
	return path, nil
}

// nameStep is a field's name at the start of a printed path.
var nameStep = regexp.MustCompile(`^(?:\.([\w-]+)|\[("(?:[^"\\]|\\.)*")\])`)

// parsePath reads a path that names fields alone.
func parsePath(text string) ([]string, error) {
	if text == "" {
		return nil, errors.New("is required")
	}
	parsed, err := ownership.ParsePath(text)
	if err != nil {
		return nil, err
	}
	var names []string
	for rest := parsed.String(); rest != "" || names == nil; {
		step := nameStep.FindStringSubmatch(rest)
		if step == nil {
			return nil, errors.New("a path cannot enter a list: map the list as a whole")
		}
		name := step[1]
		if step[2] != "" {
			if name, err = strconv.Unquote(step[2]); err != nil {
				return nil, err
			}
		}
		names, rest = append(names, name), rest[len(step[0]):]
	}
	return names, nil
}

// Format writes a path as a projection file does.
func Format(path []string) string { return ownership.PathOf(tree.Path(path...)).String() }

func isWithin(path, ancestor []string) bool {
	return len(path) >= len(ancestor) && slices.Equal(path[:len(ancestor)], ancestor)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
