package owners

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const (
	wholeSumSize = 12
	fieldSumSize = 4
)

// checksums describe the values of a part. How they are worked out belongs to the stored format.
type checksums struct {
	// Whole tells at little cost that nothing changed.
	Whole []byte `json:"whole"`
	// Fields is a sorted row of checksums, each of one path and its value.
	Fields []byte `json:"fields"`
}

// part is the status of a view, or the rest of it. They are told apart because a
// controller changes the status of nearly every backing object, and that must not
// cost each read a comparison of the spec.
type part struct {
	name        string
	subresource string
	values      map[string]any
}

// ownableMetadata is what managers own of an object's metadata.
var ownableMetadata = []string{"annotations", "finalizers", "generateName", "labels", "ownerReferences"}

// The indexes of what partsOf returns.
const (
	mainPart = iota
	statusPart
)

func partsOf(view Object) ([]part, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(view)
	if err != nil {
		return nil, fmt.Errorf("reading the values of %q: %w", view.GetName(), err)
	}
	main := part{name: "main", values: map[string]any{}}
	status := part{name: "status", subresource: "status", values: map[string]any{}}
	for key, value := range content {
		switch key {
		case "apiVersion", "kind":
		case "metadata":
			main.values[key] = ownablePart(value)
		case "status":
			status.values[key] = value
		default:
			main.values[key] = value
		}
	}
	return []part{main, status}, nil
}

func ownablePart(metadata any) map[string]any {
	all, _ := metadata.(map[string]any)
	ownable := map[string]any{}
	for _, key := range ownableMetadata {
		value := all[key]
		if annotations, ok := value.(map[string]any); ok && key == "annotations" && annotations[Annotation] != nil {
			annotations = maps.Clone(annotations)
			delete(annotations, Annotation)
			value = annotations
		}
		if members, ok := value.(map[string]any); value != nil && (!ok || len(members) > 0) {
			ownable[key] = value
		}
	}
	return ownable
}

// covers tells whether a top-level key of a field set belongs to this part.
func (p part) covers(key string) bool { return (key == "f:status") == (p.subresource == "status") }

// owned returns the fields of this part that each entry holds, and their union.
func (p part) owned(entries []entry) ([]*fieldpath.Set, *fieldpath.Set, error) {
	sets, union := make([]*fieldpath.Set, len(entries)), fieldpath.NewSet()
	for i, e := range entries {
		fields := maps.Clone(e.Fields)
		maps.DeleteFunc(fields, func(key string, _ any) bool { return !p.covers(key) })
		if len(fields) == 0 {
			continue
		}
		set, err := parseSet(fields)
		if err != nil {
			return nil, nil, fmt.Errorf("manager %q: its fields are not a field set", e.Manager)
		}
		sets[i], union = set, union.Union(set)
	}
	return sets, union, nil
}

func (p part) wholeSum() []byte {
	sum := sha256.Sum256(appendValue(make([]byte, 0, 512), p.values))
	return sum[:wholeSumSize]
}

func (p part) checksums(entries []entry) (checksums, error) {
	_, union, err := p.owned(entries)
	if err != nil {
		return checksums{}, err
	}
	var sums []uint32
	walk(p.values, union, func(f fieldAt) {
		if f.summed {
			sums = append(sums, f.sum)
		}
	})
	slices.Sort(sums)
	row := make([]byte, 0, len(sums)*fieldSumSize)
	for _, sum := range sums {
		row = binary.BigEndian.AppendUint32(row, sum)
	}
	return checksums{Whole: p.wholeSum(), Fields: row}, nil
}

func (c checksums) describes(p part) bool { return bytes.Equal(c.Whole, p.wholeSum()) }

func (c checksums) fieldSet() map[uint32]bool {
	set := make(map[uint32]bool, len(c.Fields)/fieldSumSize)
	for sum := range slices.Chunk(c.Fields, fieldSumSize) {
		set[binary.BigEndian.Uint32(sum)] = true
	}
	return set
}

// appendValue spells a JSON value in one way only. 1.0 is spelled as 1, which is what a server makes of it.
func appendValue(out []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		keys := make([]string, 0, 16)
		for key := range value {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		out = append(out, '{')
		for _, key := range keys {
			out = appendValue(appendString(out, key), value[key])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for _, item := range value {
			out = appendValue(out, item)
		}
		return append(out, ']')
	case string:
		return appendString(out, value)
	case int64:
		return append(strconv.AppendInt(out, value, 10), ',')
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < math.MaxInt64 {
			return appendValue(out, int64(value))
		}
		return append(strconv.AppendFloat(out, value, 'g', -1, 64), ',')
	default:
		return fmt.Appendf(out, "%v,", value)
	}
}

func appendString(out []byte, text string) []byte {
	return append(append(strconv.AppendInt(out, int64(len(text)), 10), ':'), text...)
}
