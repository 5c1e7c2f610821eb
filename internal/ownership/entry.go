package ownership

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An Entry is one owner's record in managedFields. One manager with two
// operations, or on two subresources, is two owners.
type Entry struct {
	Manager     string
	Operation   metav1.ManagedFieldsOperationType
	Subresource string
	APIVersion  string
	// Time is the owner's last write that changed something, or zero.
	Time time.Time
	// Fields is what the entry owns. A Secret's stringData keys are listed
	// under data, where the server stores them. Replace the set to change it:
	// copies of an Entry share it, and so do other objects' entries.
	Fields *fieldpath.Set

	// recorded is Fields as the server spells it, and read is Fields as it was
	// parsed. Both are nil where the spellings agree.
	recorded, read *fieldpath.Set
	// parsed is where Fields came from, unless it has been replaced since.
	parsed *record
}

// Applied reports whether the entry comes from a server-side apply.
func (e Entry) Applied() bool { return e.Operation == metav1.ManagedFieldsOperationApply }

// SameOwner reports whether the server takes e and other for one owner.
func (e Entry) SameOwner(other Entry) bool {
	return e.Manager == other.Manager && e.Operation == other.Operation && e.Subresource == other.Subresource &&
		(e.Applied() || e.APIVersion == other.APIVersion)
}

// Recorded returns the fields as they stand in managedFields. They differ from
// Fields only for an untouched entry that wrote a Secret's stringData.
func (e Entry) Recorded() *fieldpath.Set {
	if e.recorded != nil && e.Fields.Equals(e.read) {
		return e.recorded
	}
	return e.Fields
}

// Encode returns the entry in the form that managedFields holds.
func (e Entry) Encode() (metav1.ManagedFieldsEntry, error) {
	raw, err := e.Recorded().ToJSON()
	if err != nil {
		return metav1.ManagedFieldsEntry{}, fmt.Errorf("encoding the fields of %q: %w", e.Manager, err)
	}
	encoded := metav1.ManagedFieldsEntry{
		Manager:     e.Manager,
		Operation:   e.Operation,
		Subresource: e.Subresource,
		APIVersion:  e.APIVersion,
		FieldsType:  "FieldsV1",
		FieldsV1:    metav1.NewFieldsV1(string(raw)),
	}
	if !e.Time.IsZero() {
		encoded.Time = &metav1.Time{Time: e.Time}
	}
	return encoded, nil
}

func (p *Parser) entry(encoded metav1.ManagedFieldsEntry) (Entry, error) {
	entry := Entry{
		Manager:     encoded.Manager,
		Operation:   encoded.Operation,
		Subresource: encoded.Subresource,
		APIVersion:  encoded.APIVersion,
	}
	if encoded.Time != nil {
		entry.Time = encoded.Time.UTC()
	}
	if encoded.FieldsV1 == nil {
		entry.Fields = fieldpath.NewSet()
		return entry, nil
	}
	parsed, err := p.parse(encoded.FieldsV1.GetRawBytes())
	if err != nil {
		return Entry{}, fmt.Errorf("the managedFields entry of %q is damaged: %w", encoded.Manager, err)
	}
	entry.Fields, entry.parsed = parsed.fields, parsed
	return entry, nil
}

// creditStringData gives an entry the data keys that it wrote as stringData.
// The server records them under stringData, which it never stores.
func (e *Entry) creditStringData() {
	stringData := tree.Path("stringData")
	if !tree.Touches(e.Fields, stringData) {
		return
	}
	fields := fieldpath.NewSet()
	e.Fields.Iterate(func(path fieldpath.Path) {
		switch {
		case !tree.Within(path, stringData):
			fields.Insert(path)
		case len(path) > 1:
			fields.Insert(tree.Join(tree.Path("data"), path[1:]...))
		}
	})
	e.recorded, e.read, e.Fields = e.Fields, fields, fields
}

// ManagerOf describes the manager behind an entry, for a plan.
func ManagerOf(entry Entry) plan.Manager {
	return plan.Manager{
		Name: entry.Manager, Operation: string(entry.Operation), Subresource: entry.Subresource,
		Kind: entry.Kind(), Time: entry.Time,
	}
}
