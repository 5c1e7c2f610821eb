package projection

import (
	"slices"
	"strings"
)

// reservedPrefix starts the keys that no view shows or sets.
const reservedPrefix = "_"

// reservedKeys says at which places of a view such keys are reserved.
type reservedKeys struct {
	topOnly bool
	// tops are the mapped paths of the view. A mapping in Go has none, and then each top-level field counts as one.
	tops [][]string
}

func (k Kind) reservedKeys() reservedKeys {
	reserved := reservedKeys{topOnly: k.ReserveTopKeysOnly}
	if mapping, ok := k.Mapping.(pathMapping); ok {
		reserved.tops = mapping.ViewPaths()
	}
	return reserved
}

// covers reports whether the key at the end of path is reserved.
func (r reservedKeys) covers(path []string) bool {
	parent, key := path[:len(path)-1], path[len(path)-1]
	switch {
	case !strings.HasPrefix(key, reservedPrefix):
		return false
	case !r.topOnly:
		return true
	case r.tops == nil:
		return len(parent) <= 1
	}
	return slices.ContainsFunc(r.tops, func(top []string) bool { return slices.Equal(top, parent) })
}

// each visits the reserved keys in value, which lies at path. A path is only valid during the visit.
func (r reservedKeys) each(value any, path []string, visit func(parent map[string]any, path []string)) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if path := append(path, key); r.covers(path) { //nolint:gocritic // Siblings share the array on purpose.
				visit(value, path)
			} else {
				r.each(member, path, visit)
			}
		}
	case []any:
		for _, item := range value {
			r.each(item, append(path, anyItem), visit)
		}
	}
}

// anyItem stands in a path for an item of a list or a value of a map.
const anyItem = "*"

// find returns the paths of the reserved keys in content, in order.
func (r reservedKeys) find(content map[string]any) []string {
	var paths []string
	r.each(content, nil, func(_ map[string]any, path []string) { paths = append(paths, strings.Join(path, ".")) })
	slices.Sort(paths)
	return slices.Compact(paths)
}
