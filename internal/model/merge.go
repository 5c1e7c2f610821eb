package model

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// oneVersion tells the merge that all entries speak of one API version. Only
// the server can convert between versions, so it has to check the result.
type oneVersion struct{}

const version fieldpath.APIVersion = "v"

func (oneVersion) Convert(object *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return object, nil
}

func (oneVersion) IsMissingVersionError(error) bool { return false }

var updater = (&merge.UpdaterBuilder{Converter: oneVersion{}, ReturnInputOnNoop: true}).BuildUpdater()

// Apply works out what a forced server-side apply makes of an object, before
// defaults and admission. The result shares no memory with its arguments.
func (m *Model) Apply(live *ownership.Object, manifest tree.Map, manager string) (*ownership.Object, error) {
	liveValue, err := m.typed(live.Content)
	if err != nil {
		return nil, err
	}
	manifestValue, err := m.parser.FromUnstructured(manifest)
	if err != nil {
		return nil, err
	}
	applier := ownership.Entry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, Fields: fieldpath.NewSet()}
	entries := slices.Clone(live.Entries)
	ours := slices.IndexFunc(entries, applier.SameOwner)
	if ours < 0 {
		ours, entries = len(entries), append(entries, applier)
	}
	entries[ours].APIVersion = tree.Field[string](manifest, "apiVersion")

	sets := fieldpath.ManagedFields{}
	for i, entry := range entries {
		sets[strconv.Itoa(i)] = fieldpath.NewVersionedSet(entry.Fields, version, entry.Applied())
	}
	merged, sets, err := updater.Apply(liveValue, manifestValue, version, sets, strconv.Itoa(ours), true)
	if err != nil {
		return nil, err
	}
	content, _ := merged.AsValue().Unstructured().(tree.Map)
	result := &ownership.Object{Content: tree.Copy(content)}
	for i, entry := range entries {
		if set, ok := sets[strconv.Itoa(i)]; ok {
			entry.Fields = set.Set().Difference(untracked)
			if !entry.Fields.Empty() {
				result.Entries = append(result.Entries, entry)
			}
		}
	}
	return result, nil
}
