package file

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

const (
	preserveUnknown = "x-kubernetes-preserve-unknown-fields"
	intOrString     = "x-kubernetes-int-or-string"
	// maxSchemas bounds what references may expand to.
	maxSchemas = 100_000
)

var (
	// remarks say nothing about which values are valid.
	remarks = []string{
		"$anchor", "$comment", "$defs", "$id", "$schema", "contentEncoding", "contentMediaType", "definitions", "deprecated",
		"examples", "id", "markdownDescription", "readOnly", "writeOnly", "x-kubernetes-group-version-kind",
		"x-kubernetes-patch-merge-key", "x-kubernetes-patch-strategy", "x-kubernetes-unions",
		// Editors and Kubeapps read these, and many charts have them.
		"deprecationMessage", "enumDescriptions", "errorMessage", "form", "hidden", "markdownEnumDescriptions", "render",
		"sliderMax", "sliderMin", "sliderStep", "sliderUnit",
	}
	// uncheckable are the rules of JSON Schema that a CRD has no form for.
	uncheckable = []string{
		"additionalItems", "contains", "dependencies", "dependentRequired", "dependentSchemas", "else", "if", "maxContains",
		"minContains", "patternProperties", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
	}
	junctors = []string{"allOf", "anyOf", "oneOf", "not"}
)

// translator turns a JSON Schema, as charts publish it, into the schema of a CRD. One that is a CRD's already keeps its rules.
type translator struct {
	config        *yamlfile.Config
	faults, notes yamlfile.Errors
	// scopes are the enclosing schemas that a reference may start from, the innermost last.
	scopes []tree.Map
	// following has the references that are being expanded.
	following []string
	count     int
}

// schema returns the translation of value, which lies at place in the file. It does not change value.
func (t *translator) schema(value any, place []any) tree.Map {
	t.count++
	source, isMap := value.(tree.Map)
	if _, isBool := value.(bool); !isMap && !isBool {
		t.fail(place, "%s", yamlfile.Mismatch("a schema", value))
	}
	if !isMap || t.count >= maxSchemas {
		return tree.Map{preserveUnknown: true}
	}
	defer func(scopes []tree.Map, following []string) { t.scopes, t.following = scopes, following }(t.scopes, t.following)
	if len(t.scopes) == 0 || source["definitions"] != nil || source["$defs"] != nil || source["$schema"] != nil {
		t.scopes = append(slices.Clip(t.scopes), source)
	}
	node := t.flatten(source, place)
	_, hasPatterns := node["patternProperties"]
	t.keywords(node, place)
	translateType(node)
	translateBounds(node)
	t.junctors(node, place)
	t.items(node, place)
	t.members(node, hasPatterns, place)
	if node["type"] == nil && node[intOrString] != true {
		node[preserveUnknown] = true
	}
	return node
}

func (t *translator) fail(place []any, format string, args ...any) {
	t.faults = append(t.faults, t.config.Errorf(place, format, args...))
}

// drop removes a rule that the view will not check.
func (t *translator) drop(node tree.Map, key string, place []any) {
	delete(node, key)
	t.notes = append(t.notes, t.config.Errorf(below(place, key), "a CRD cannot express this rule, so the view does not check it"))
}

func below(place []any, steps ...any) []any { return slices.Concat(place, steps) }

// flatten returns a shallow copy of source into which its reference, the parts of an allOf that describe
// structure, and the one choice beside null of an anyOf or oneOf are merged.
func (t *translator) flatten(source tree.Map, place []any) tree.Map {
	node := maps.Clone(source)
	var parts []any
	if reference, ok := node["$ref"].(string); ok {
		target, local := t.resolve(reference)
		switch {
		case local && target == nil:
			t.fail(below(place, "$ref"), "refers to nothing in this schema")
		case !local || slices.Contains(t.following, reference) || t.count >= maxSchemas:
			t.drop(node, "$ref", place)
		default:
			t.count++
			t.following, parts = append(slices.Clip(t.following), reference), append(parts, target)
		}
		delete(node, "$ref")
	}
	if all, ok := node["allOf"].([]any); ok && !onlyValidates(all) && node[intOrString] != true {
		parts = append(parts, all...)
		delete(node, "allOf")
	}
	for _, key := range []string{"anyOf", "oneOf"} {
		choices, _ := node[key].([]any)
		others := slices.DeleteFunc(slices.Clone(choices), func(choice any) bool { return reflect.DeepEqual(choice, tree.Map{"type": "null"}) })
		if len(choices) == 2 && len(others) == 1 {
			parts, node["nullable"] = append(parts, others[0]), true
			delete(node, key)
		}
	}
	for _, part := range parts {
		part, _ := part.(tree.Map)
		if part != nil {
			mergeInto(node, t.flatten(part, place))
		}
	}
	return node
}

// mergeInto adds the keywords of part that node lacks, and joins their properties.
func mergeInto(node, part tree.Map) {
	for key, value := range part {
		switch own := node[key].(type) {
		case nil:
			node[key] = value
		case tree.Map:
			if more, ok := value.(tree.Map); ok && key == "properties" {
				node[key] = tree.Merge(more, own)
			}
		case []any:
			if more, ok := value.([]any); ok && key == "required" {
				node[key] = slices.Concat(own, more)
			}
		}
	}
}

// resolve follows a reference of the form #/definitions/name. One to another file or to a URL is not local, and is never fetched.
func (t *translator) resolve(reference string) (target any, local bool) {
	pointer, local := strings.CutPrefix(reference, "#")
	if !local || (pointer != "" && pointer[0] != '/') {
		return nil, false
	}
	pointer, _ = url.PathUnescape(pointer) // A bad escape gives "", which is the root.
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, scope := range slices.Backward(t.scopes) {
		target = scope
		for _, step := range strings.Split(pointer, "/")[1:] {
			parent, _ := target.(tree.Map)
			target = parent[unescape.Replace(step)]
		}
		if target != nil {
			break
		}
	}
	return target, true
}

// keywords leaves only the keys of a CRD's schema, and reports those that look misspelt.
func (t *translator) keywords(node tree.Map, place []any) {
	if value, ok := node["const"]; ok {
		node["enum"] = []any{value}
		delete(node, "const")
	}
	for _, key := range sortedKeys(node) {
		switch {
		case isRemark(key):
			delete(node, key)
		case slices.Contains(uncheckable, key), key == "uniqueItems" && node[key] == true:
			t.drop(node, key, place)
		case !crdKeywords()[key]:
			t.fail(below(place, key), `unknown key: a schema has no such keyword. A key of your own must start with "x-"`)
			delete(node, key)
		}
	}
}

func isRemark(key string) bool {
	return slices.Contains(remarks, key) || (strings.HasPrefix(key, "x-") && !strings.HasPrefix(key, "x-kubernetes-"))
}

// crdKeywords are the keys that a CRD's schema can have.
var crdKeywords = sync.OnceValue(func() map[string]bool {
	keywords := map[string]bool{}
	for field := range reflect.TypeFor[apiextensionsv1.JSONSchemaProps]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keywords[name] = true
	}
	return keywords
})

// translateType leaves one type, or none for a value that may have several.
func translateType(node tree.Map) {
	types, isList := node["type"].([]any)
	if node["type"] == "null" {
		types, isList = []any{"null"}, true
	}
	if isList {
		delete(node, "type")
		if slices.Contains(types, "null") {
			types, node["nullable"] = slices.DeleteFunc(slices.Clone(types), func(name any) bool { return name == "null" }), true
		}
		if len(types) == 1 {
			node["type"] = types[0]
		} else if len(types) == 2 && slices.Contains(types, "integer") && slices.Contains(types, "string") {
			node[intOrString] = true
		}
		return
	}
	switch {
	case node["type"] != nil || node[preserveUnknown] == true:
	case node["properties"] != nil || node["additionalProperties"] != nil:
		node["type"] = "object"
	case node["items"] != nil:
		node["type"] = "array"
	case isIntOrString(node["anyOf"]):
		node[intOrString] = true
	}
}

func isIntOrString(choices any) bool {
	return reflect.DeepEqual(choices, []any{tree.Map{"type": "integer"}, tree.Map{"type": "string"}})
}

// translateBounds rewrites the exclusive bounds of later drafts, which are numbers.
func translateBounds(node tree.Map) {
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		switch limit := node[exclusive].(type) {
		case int64, float64:
			node[bound], node[exclusive] = limit, true
		}
	}
}

// junctors drops the choices that a CRD may not have: it allows only those that leave the structure alone.
func (t *translator) junctors(node tree.Map, place []any) {
	for _, key := range junctors {
		value, found := node[key]
		if !found || onlyValidates(value) {
			continue
		}
		all, _ := value.([]any)
		wrapsIntOrString := key == "allOf" && len(all) > 0 && onlyValidates(all[1:]) &&
			reflect.DeepEqual(all[0], tree.Map{"anyOf": []any{tree.Map{"type": "integer"}, tree.Map{"type": "string"}}})
		if node[intOrString] != true || (!isIntOrString(value) && !wrapsIntOrString) {
			t.drop(node, key, place)
		}
	}
}

// onlyValidates reports whether a schema, or each of a list, has only keywords that a CRD allows inside a choice.
func onlyValidates(value any) bool {
	if list, ok := value.([]any); ok {
		return !slices.ContainsFunc(list, func(item any) bool { return !onlyValidates(item) })
	}
	node, ok := value.(tree.Map)
	for key, member := range node {
		switch key {
		case "allOf", "anyOf", "oneOf", "not", "items":
			ok = ok && onlyValidates(member)
		case "properties":
			properties, _ := member.(tree.Map)
			ok = ok && onlyValidates(slices.Collect(maps.Values(properties)))
		case "enum", "format", "maximum", "maxItems", "maxLength", "maxProperties", "minimum", "minItems", "minLength",
			"minProperties", "multipleOf", "pattern", "required":
		case "exclusiveMaximum", "exclusiveMinimum":
			_, isBool := member.(bool)
			ok = ok && isBool
		default:
			return false
		}
	}
	return ok
}

func (t *translator) items(node tree.Map, place []any) {
	if _, isTuple := node["items"].([]any); isTuple {
		t.drop(node, "items", place)
	}
	if items := node["items"]; items != nil {
		node["items"] = t.schema(items, below(place, "items"))
	} else if node["type"] == "array" {
		node["items"] = tree.Map{preserveUnknown: true}
	}
}

// members translates the schemas of an object's values, and decides whether it takes keys that it does not list.
// One that has properties does so only if it says so, since a mistyped key should not pass.
func (t *translator) members(node tree.Map, open bool, place []any) {
	properties, isMap := node["properties"].(tree.Map)
	if isMap {
		translated := tree.Map{}
		for _, name := range sortedKeys(properties) {
			if properties[name] != false { // The schema false allows no value.
				translated[name] = t.schema(properties[name], below(place, "properties", name))
			}
		}
		node["properties"] = translated
	}
	switch others := node["additionalProperties"].(type) {
	case nil:
		open = open || len(properties) == 0
	case bool:
		open = open || others
		delete(node, "additionalProperties")
	default:
		if open = open || len(properties) > 0; open {
			t.drop(node, "additionalProperties", place)
		} else {
			node["additionalProperties"] = t.schema(others, below(place, "additionalProperties"))
		}
	}
	if open && node["type"] == "object" {
		node[preserveUnknown] = true
	}
}
