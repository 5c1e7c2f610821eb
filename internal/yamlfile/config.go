package yamlfile

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	kjson "sigs.k8s.io/json"
)

// Config is a configuration file that was decoded. It finds the line of a place in
// the file, for errors that only the caller can see.
//
// A path is a key or a list index for each level: "rules", 2, "kind".
type Config struct{ document Document }

// Decode fills the struct that into points at from a file of one document, by its
// json tags. Keys are case-sensitive. Every unknown key and every value of the wrong
// type is reported with its line, in an [Errors].
func Decode(file string, data []byte, into any) (*Config, error) {
	documents, problems := (&reader{file: file, keepTrees: true}).read(data)
	switch {
	case problems != nil:
		return nil, problems
	case len(documents) == 0:
		return nil, Errors{{File: file, Message: "the file is empty"}}
	case len(documents) > 1:
		return nil, Errors{{File: file, Line: documents[1].Line, Message: "a second document starts here, but the file may hold only one"}}
	}
	config := &Config{document: documents[0]}
	if problems := config.DecodePart(nil, config.document.Value, into); problems != nil {
		return nil, problems
	}
	return config, nil
}

// DecodePart is [Decode] for one value, which lies at path in the file.
func (c *Config) DecodePart(path []any, value, into any) Errors {
	checker := typeChecker{config: c}
	checker.check(value, reflect.TypeOf(into), slices.Clip(path))
	if checker.problems != nil {
		slices.SortStableFunc(checker.problems, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
		return checker.problems
	}
	if err := assign(value, into); err != nil {
		return Errors{c.Errorf(path, "%v", err)}
	}
	return nil
}

// Line returns the line of a path, or of the longest part of it that the file has.
func (c *Config) Line(path ...any) int {
	node, line := c.document.root, c.document.root.Line
	for _, step := range path {
		place, value := child(node, fmt.Sprint(step))
		if place == nil {
			break
		}
		node, line = value, place.Line
	}
	return c.document.offset + line
}

// Errorf returns an error that reads "file:line: rules[2].kind: message".
func (c *Config) Errorf(path []any, format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	if len(path) > 0 {
		message = pathText(path) + ": " + message
	}
	return &Error{File: c.document.File, Line: c.Line(path...), Message: message}
}

var simpleKey = regexp.MustCompile(`^[\w-]{1,80}$`)

func pathText(path []any) string {
	var text strings.Builder
	for _, step := range path {
		switch key, isKey := step.(string); {
		case !isKey:
			fmt.Fprintf(&text, "[%v]", step)
		case simpleKey.MatchString(key):
			text.WriteString("." + key)
		default:
			fmt.Fprintf(&text, "[%.80q]", key)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

func assign(value, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	err = kjson.UnmarshalCaseSensitivePreserveInts(text, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// Its own text quotes a number that does not fit.
		got, _, _ := strings.Cut(mismatch.Value, " ")
		return fmt.Errorf("this %s does not fit here", got)
	}
	return err
}

// typeChecker finds what a JSON decoder would, but all of it and with paths.
type typeChecker struct {
	config   *Config
	problems Errors
}

// maxTypeProblems keeps a file that is wrong throughout from costing quadratic time.
const maxTypeProblems = 100

func (c *typeChecker) report(path []any, message string) {
	if len(c.problems) < maxTypeProblems {
		c.problems = append(c.problems, c.config.Errorf(path, "%s", message))
	}
}

func (c *typeChecker) check(value any, t reflect.Type, path []any) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil || t.Kind() == reflect.Interface {
		return
	}
	if decodesItself(t) {
		c.try(value, t, path)
		return
	}
	want, got := wanted(t), Describe(value)
	if want != got && (want != "a number" || got != "an integer") {
		c.report(path, Mismatch(want, value))
		return
	}
	switch value := value.(type) {
	case map[string]any:
		c.checkMapping(value, t, path)
	case []any:
		for i, item := range value {
			c.check(item, t.Elem(), append(path, i))
		}
	case int64, float64:
		c.try(value, t, path)
	}
}

func (c *typeChecker) try(value any, t reflect.Type, path []any) {
	if err := assign(value, reflect.New(t).Interface()); err != nil {
		c.report(path, err.Error())
	}
}

func (c *typeChecker) checkMapping(mapping map[string]any, t reflect.Type, path []any) {
	var fields map[string]reflect.Type
	if t.Kind() == reflect.Struct {
		fields = jsonFields(t)
	}
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		switch field, known := fields[key]; {
		case fields == nil:
			c.check(mapping[key], t.Elem(), append(path, key))
		case known:
			c.check(mapping[key], field, append(path, key))
		default:
			c.report(append(path, key), unknownKey(key, slices.Sorted(maps.Keys(fields))))
		}
	}
}

func unknownKey(key string, known []string) string {
	bare := strings.NewReplacer("-", "", "_", "")
	for _, name := range known {
		if strings.EqualFold(bare.Replace(name), bare.Replace(key)) {
			return "unknown key: did you mean " + strconv.Quote(name) + "?"
		}
	}
	return "unknown key: the keys here are " + strings.Join(known, ", ")
}

func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case field.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			for name, embedded := range jsonFields(inner) {
				if fields[name] == nil {
					fields[name] = embedded
				}
			}
		case field.IsExported() && name != "-":
			fields[cmp.Or(name, field.Name)] = field.Type
		}
	}
	return fields
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || t == reflect.TypeFor[[]byte]()
}

// wanted is [Describe] for a type.
func wanted(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "a boolean"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "an integer"
	}
}
