package conformance

import (
	"fmt"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

var ownershipScenarios = []scenario{
	{"an applier owns what it sent", func(s *stage) {
		s.apply("a", s.field(1), label("x", "1")).created()
		s.live().managedBy("a").ownedBy(s.kind.Field.Path, "a").ownedBy(labelPath("x"), "a")
	}},
	{"nobody owns the name", func(s *stage) {
		s.apply("a", s.field(1)).created().managedBy("a").ownedBy(".metadata.name").ownedBy(".kind")
	}},
	{"a creator owns what it sent, as an update", func(s *stage) {
		s.create("a", s.field(1)).created().ownedBy(s.kind.Field.Path, "a:update")
	}},
	{"another value conflicts, and changes nothing", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.apply("b", s.field(2), label("x", "1")).conflictsWith("a", s.kind.Field.Path) })
	}},
	{"an apply conflicts with the creator", func(s *stage) {
		s.create("creator", s.field(1)).created()
		s.apply("a", s.field(2)).conflictsWith("creator", s.kind.Field.Path)
	}},
	{"a conflict lists every field and manager", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("b", label("x", "1")).ok()
		s.apply("c", s.field(2), label("x", "2")).conflictsWith("a", s.kind.Field.Path).conflictsWith("b", labelPath("x"))
	}},
	{"force takes the field", func(s *stage) {
		s.apply("a", s.field(1), label("x", "1")).created()
		s.force().apply("b", s.field(2)).ok()
		s.live().has(s.field(2)).ownedBy(s.kind.Field.Path, "b").ownedBy(labelPath("x"), "a")
	}},
	{"the loser of a forced field conflicts in turn", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.force().apply("b", s.field(2)).ok()
		s.apply("a", s.field(1)).conflictsWith("b", s.kind.Field.Path)
	}},
	{"the same value is shared", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("b", s.field(1)).ok()
		s.live().ownedBy(s.kind.Field.Path, "a", "b")
	}},
	{"force with the same value still shares", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.force().apply("b", s.field(1)).ok().ownedBy(s.kind.Field.Path, "a", "b")
	}},
	{"one owner of a shared field cannot change it", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("b", s.field(1)).ok()
		s.apply("a", s.field(2)).conflictsWith("b", s.kind.Field.Path)
	}},
	{"a shared field stays until its last owner drops it", func(s *stage) {
		s.apply("a", s.field(2)).created()
		s.apply("b", s.field(2)).ok()
		s.apply("a").ok().has(s.field(2)).ownedBy(s.kind.Field.Path, "b")
		s.apply("b").ok().has(s.unset())
	}},
	{"an update takes a field without a conflict", func(s *stage) {
		s.apply("a", s.field(1), label("x", "1")).created()
		s.update("b", s.field(2)).ok().ownedBy(s.kind.Field.Path, "b:update").ownedBy(labelPath("x"), "a")
	}},
	{"an update owns only what it changed", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.update("b", label("x", "1")).ok().ownedBy(s.kind.Field.Path, "a").ownedBy(labelPath("x"), "b:update")
	}},
	{"a field that an update removes loses its owner", func(s *stage) {
		s.apply("a", label("x", "1"), label("y", "1")).created()
		s.mergePatch("b", at(labelPath("x"), nil)).ok().lacks(labelPath("x")).ownedBy(labelPath("x")).ownedBy(labelPath("y"), "a")
	}},
	{"one name conflicts with its own update", func(s *stage) {
		s.apply("a", s.field(1), label("x", "1")).created()
		s.update("a", s.field(2)).ok().managedBy("a", "a:update")
		s.apply("a", s.field(3)).conflictsWith("a", s.kind.Field.Path)
	}},
	{"an apply does not remove what the same name created", func(s *stage) {
		s.create("a", label("x", "1")).created()
		s.apply("a", s.field(1)).ok().has(label("x", "1"))
	}},
	{"an entry goes with its last field", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.patch("b", applyType, tree.Merge(s.identity(), label("x", "1"))).ok().managedBy("a", "b")
		s.force().apply("a", s.field(1), label("x", "2")).ok().managedBy("a")
	}},
	{"a new object of the same name has no old owners", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.delete().ok()
		s.apply("b", s.field(2)).created().managedBy("b")
	}},
}

// noOwners is the list that clears managedFields in every version of Kubernetes.
var noOwners = at(ownersPath, []any{doc{}})

var managedFieldsScenarios = []scenario{
	{"an entry has its version, its format and a time", func(s *stage) {
		a := s.apply("a", s.field(1)).created()
		a.has(at(ownersPath, []any{doc{"operation": "Apply", "apiVersion": s.identity()["apiVersion"], "fieldsType": "FieldsV1"}}))
		if a.entries()[0].Time.IsZero() {
			a.failf("want a time in the entry")
		}
	}},
	{"a list has them too", func(s *stage) {
		first := s.apply("a", s.member()).created().managedBy("a")
		s.members().list().ok().has(doc{"items": []any{at(ownersPath, lookup(first.body, ownersPath))}})
	}},
	{"an update that has none keeps them", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.update("b", label("x", "1"), at(ownersPath, nil)).ok().ownedBy(s.kind.Field.Path, "a")
	}},
	{"a list of one empty entry clears them", func(s *stage) {
		s.apply("a", s.field(1)).created().managedBy("a")
		s.mergePatch("b", noOwners).ok().has(s.field(1)).managedBy()
	}},
	{"the first apply after that conflicts with before-first-apply", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.mergePatch("b", noOwners).ok()
		s.apply("a", s.field(2)).conflictsWith("before-first-apply", s.kind.Field.Path)
	}},
	{"a JSON patch renames a manager", func(s *stage) {
		s.apply("a", s.field(2)).created()
		s.jsonPatch("b", operation("replace", ownersPath+".0.manager", "heir")).ok().managedBy("heir")
		s.apply("heir").ok().has(s.unset())
	}},
	{"one write changes a value and the owners", func(s *stage) {
		s.apply("a", s.field(1), label("x", "1")).created()
		s.jsonPatch("b",
			operation("replace", ownersPath+".0.manager", "heir"),
			operation("replace", s.kind.Field.Path, s.kind.Field.Values[1]),
		).ok()
		s.live().has(s.field(2)).ownedBy(labelPath("x"), "heir").ownedBy(s.kind.Field.Path, "b:update")
	}},
	{"invalid ones are ignored", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.jsonPatch("b", operation("replace", ownersPath+".0.operation", "Guess")).ok().managedBy("a")
	}},
	{"the eleventh updater merges the oldest into ancient-changes", func(s *stage) {
		s.apply("a", s.field(1)).created()
		want := []string{"a", "ancient-changes:update"}
		for i := range 11 {
			manager := fmt.Sprintf("u%02d", i)
			s.mergePatch(manager, label(manager, "1")).ok()
			if i >= 2 {
				want = append(want, manager+":update")
			}
		}
		s.live().managedBy(want...)
	}},
}
