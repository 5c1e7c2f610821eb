package tree

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels returns an object's labels for a selector. A value that is no string
// counts as it was typed. Unstructured would drop all labels for it, which would
// leave the object out in silence where it should be reported.
func Labels(content Map) labels.Set {
	set := labels.Set{}
	for key, value := range Field[Map](content, "metadata", "labels") {
		if value != nil {
			set[key] = fmt.Sprint(value)
		}
	}
	return set
}

// Names returns the names of the fields that a or b has, sorted.
func Names(a, b Map) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}
