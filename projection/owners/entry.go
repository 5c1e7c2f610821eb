package owners

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// maxDepth bounds the nesting of a field set.
const maxDepth = 512

// entry is a managedFields entry as the annotation holds it.
type entry struct {
	Manager     string         `json:"manager,omitempty"`
	Operation   string         `json:"operation"`
	APIVersion  string         `json:"apiVersion"`
	Subresource string         `json:"subresource,omitempty"`
	Time        string         `json:"time,omitempty"`
	Fields      map[string]any `json:"fields"`
}

// entriesOf returns the owners of view, which may share their fields with it.
func entriesOf(view Object) ([]entry, error) {
	entries, ok := unstructuredEntries(view)
	if !ok {
		var err error
		if entries, err = fromManagedFields(view.GetManagedFields()); err != nil {
			return nil, err
		}
	}
	for _, e := range entries {
		if err := e.validate(); err != nil {
			return nil, err
		}
	}
	sortEntries(entries)
	return entries, nil
}

// unstructuredEntries spares an unstructured view the encoding and decoding of each field set.
func unstructuredEntries(view Object) ([]entry, bool) {
	u, ok := view.(*unstructured.Unstructured)
	if !ok {
		return nil, false
	}
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "managedFields")
	list, _ := value.([]any)
	entries := make([]entry, len(list))
	for i, item := range list {
		m, _ := item.(map[string]any)
		text := func(key string) string {
			value, _ := m[key].(string)
			return value
		}
		fields, ok := m["fieldsV1"].(map[string]any)
		if when := text("time"); !ok || (when != "" && !strings.HasSuffix(when, "Z")) {
			return nil, false // A server did not write this entry.
		}
		entries[i] = entry{
			Manager: text("manager"), Operation: text("operation"), APIVersion: text("apiVersion"),
			Subresource: text("subresource"), Time: text("time"), Fields: fields,
		}
	}
	return entries, true
}

// fromManagedFields and toManagedFields reach a FieldsV1 through JSON, because its other methods differ between versions of Kubernetes.
func fromManagedFields(managed []metav1.ManagedFieldsEntry) ([]entry, error) {
	entries := make([]entry, len(managed))
	for i, m := range managed {
		entries[i] = entry{
			Manager: m.Manager, Operation: string(m.Operation), APIVersion: m.APIVersion,
			Subresource: m.Subresource, Time: formatTime(m.Time), Fields: map[string]any{},
		}
		if m.FieldsV1 == nil {
			continue
		}
		data, err := m.FieldsV1.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(data, &entries[i].Fields)
		}
		if err != nil {
			return nil, fmt.Errorf("manager %q: %w", m.Manager, err)
		}
	}
	return entries, nil
}

func toManagedFields(entries []entry) ([]metav1.ManagedFieldsEntry, error) {
	managed := make([]metav1.ManagedFieldsEntry, len(entries))
	for i, e := range entries {
		fields := &metav1.FieldsV1{}
		data, err := json.Marshal(e.Fields)
		if err == nil {
			err = fields.UnmarshalJSON(data)
		}
		if err != nil {
			return nil, err
		}
		managed[i] = metav1.ManagedFieldsEntry{
			Manager: e.Manager, Operation: metav1.ManagedFieldsOperationType(e.Operation), APIVersion: e.APIVersion,
			Subresource: e.Subresource, FieldsType: "FieldsV1", FieldsV1: fields,
		}
		if when, err := time.Parse(time.RFC3339, e.Time); err == nil {
			managed[i].Time = &metav1.Time{Time: when.Local()}
		}
	}
	return managed, nil
}

func (e entry) unstructured() map[string]any {
	out := map[string]any{"operation": e.Operation, "apiVersion": e.APIVersion, "fieldsType": "FieldsV1", "fieldsV1": e.Fields}
	if e.Manager != "" {
		out["manager"] = e.Manager
	}
	if e.Subresource != "" {
		out["subresource"] = e.Subresource
	}
	if e.Time != "" {
		out["time"] = e.Time
	}
	return out
}

func formatTime(when *metav1.Time) string {
	if when.IsZero() {
		return ""
	}
	return when.UTC().Format(time.RFC3339)
}

// sortEntries gives the order that a server gives.
func sortEntries(entries []entry) {
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Time, b.Time), cmp.Compare(a.Manager, b.Manager),
			cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Subresource, b.Subresource))
	})
}

// validate refuses whatever would make a server answer a later write with an error.
func (e entry) validate() error {
	header := metav1.ManagedFieldsEntry{Manager: e.Manager, Operation: metav1.ManagedFieldsOperationType(e.Operation), Subresource: e.Subresource}
	if problems := metavalidation.ValidateManagedFields([]metav1.ManagedFieldsEntry{header}, field.NewPath("managers")); len(problems) > 0 {
		return fmt.Errorf("an entry has a bad %s", problems[0].Field[len("managers[0]."):])
	}
	if e.APIVersion == "" || e.Fields == nil {
		return fmt.Errorf("manager %q has no apiVersion or no fields", e.Manager)
	}
	if _, err := time.Parse(time.RFC3339, e.Time); e.Time != "" && err != nil {
		return fmt.Errorf("manager %q has a bad time", e.Manager)
	}
	if err := validateFields(e.Fields, maxDepth); err != nil {
		return fmt.Errorf("manager %q: %w", e.Manager, err)
	}
	return nil
}

func validateFields(fields map[string]any, depth int) error {
	if depth == 0 {
		return fmt.Errorf("its fields nest deeper than %d", maxDepth)
	}
	for key, value := range fields {
		children, ok := value.(map[string]any)
		if !ok {
			return errors.New("its fields are not a field set")
		}
		if key != "." && !strings.HasPrefix(key, "f:") {
			if _, err := fieldpath.DeserializePathElement(key); err != nil {
				return errors.New("its fields hold a bad path")
			}
		}
		if err := validateFields(children, depth-1); err != nil {
			return err
		}
	}
	return nil
}

func parseSet(fields map[string]any) (*fieldpath.Set, error) {
	data, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	set := fieldpath.NewSet()
	return set, set.FromJSON(bytes.NewReader(data))
}

func formatSet(set *fieldpath.Set) (map[string]any, error) {
	data, err := set.ToJSON()
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	err = json.Unmarshal(data, &fields)
	return fields, err
}
