package conformance

import (
	"net/http"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func spec(source string) doc { return doc{"spec": text(source)} }

var schemaScenarios = []scenario{
	{"a keyed list merges by key", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x, count: 1}]`)).created()
		s.apply("b", spec(`parts: [{name: z, count: 2}]`)).ok().has(spec(`parts: [{name: x, count: 1}, {name: z, count: 2}]`)).
			ownedBy(`.spec.parts[name="x"].count`, "a").ownedBy(`.spec.parts[name="z"].count`, "b")
	}},
	{"two managers fill one item", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x, count: 1}]`)).created()
		s.apply("b", spec(`parts: [{name: x, finish: matt}]`)).ok().has(spec(`parts: [{name: x, count: 1, finish: matt}]`))
	}},
	{"a conflict names the item", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x, count: 1}]`)).created()
		s.apply("b", spec(`parts: [{name: x, count: 2}]`)).conflictsWith("a", `.spec.parts[name="x"].count`)
	}},
	{"a dropped item goes, and the others stay", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x}]`)).created()
		s.apply("b", spec(`parts: [{name: z}]`)).ok()
		s.apply("a").ok().has(spec(`parts: [{name: z}]`))
	}},
	{"an item stays while another manager applies it", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x, count: 1}]`)).created()
		s.apply("b", spec(`parts: [{name: x, finish: matt}]`)).ok()
		s.apply("a").ok().has(spec(`parts: [{name: x, count: null, finish: matt}]`))
	}},
	{"an apply reorders its items", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x}, {name: z}]`)).created()
		s.apply("a", spec(`parts: [{name: z}, {name: x}]`)).ok().has(spec(`parts: [{name: z}, {name: x}]`))
	}},
	{"a default completes a key", func(s *stage) {
		s.apply("a", spec(`ports: [{port: 53}]`)).created().ownedBy(`.spec.ports[port=53,protocol="TCP"]`, "a")
		s.apply("b", spec(`ports: [{port: 53, protocol: UDP}]`)).ok().has(spec(`ports: [{protocol: TCP}, {protocol: UDP}]`))
	}},
	{"two items of one key are refused", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x}, {name: x}]`)).is(http.StatusInternalServerError).says("duplicate entries")
		s.create("a", spec(`parts: [{name: x}, {name: x}]`)).invalid("spec.parts[1]")
	}},
	{"a set merges by value", func(s *stage) {
		s.apply("a", spec(`tags: [x]`)).created()
		s.apply("b", spec(`tags: [z]`)).ok().has(spec(`tags: [x, z]`)).ownedBy(`.spec.tags[="z"]`, "b")
	}},
	{"a plain list is one value", func(s *stage) {
		s.apply("a", spec(`args: [x]`)).created()
		s.apply("b", spec(`args: [z]`)).conflictsWith("a", ".spec.args")
		s.force().apply("b", spec(`args: [z]`)).ok().has(spec(`args: [z]`))
	}},
	{"a map merges by key", func(s *stage) {
		s.apply("a", spec(`settings: {x: "1"}`)).created()
		s.apply("b", spec(`settings: {z: "2"}`)).ok().has(spec(`settings: {x: "1", z: "2"}`))
	}},
	{"an atomic map is one value", func(s *stage) {
		s.apply("a", spec(`selector: {x: "1"}`)).created()
		s.apply("b", spec(`selector: {z: "2"}`)).conflictsWith("a", ".spec.selector")
		s.force().apply("b", spec(`selector: {z: "2"}`)).ok().lacks(".spec.selector.x")
	}},
	{"a merge patch replaces a keyed list", func(s *stage) {
		s.apply("a", spec(`parts: [{name: x}]`)).created()
		s.mergePatch("b", spec(`parts: [{name: z}]`)).ok().has(spec(`parts: [{name: z}]`)).ownedBy(`.spec.parts[name="x"]`)
	}},
	{"an applier does not own a default", func(s *stage) {
		s.apply("a").created().has(spec(`colour: red`)).ownedBy(".spec.colour")
		s.apply("b", spec(`colour: blue`)).ok()
	}},
	{"a creator owns a default", func(s *stage) {
		s.create("a").created().has(spec(`colour: red`)).ownedBy(".spec.colour", "a:update")
	}},
	{"a dropped field returns to its default", func(s *stage) {
		s.apply("a", spec(`colour: blue`)).created()
		s.apply("a").ok().has(spec(`colour: red`))
	}},
	{"a create prunes an unknown field, with a warning", func(s *stage) {
		if a := s.create("a", spec(`unknown: 1`)).created().lacks(".spec.unknown"); a.warnings == 0 {
			a.failf("want a warning")
		}
	}},
	{"a strict create refuses an unknown field", func(s *stage) {
		s.with("fieldValidation", "Strict").create("a", spec(`unknown: 1`)).badRequest()
	}},
	{"an apply refuses an unknown field", func(s *stage) {
		s.apply("a", spec(`unknown: 1`)).is(http.StatusInternalServerError).says("field not declared in schema")
	}},
	{"free-form content is kept, and merges by key", func(s *stage) {
		s.apply("a", spec(`extra: {deep: {x: [1, two]}}`)).created()
		s.apply("b", spec(`extra: {deep: {z: true}}`)).ok().has(spec(`extra: {deep: {x: [1, two], z: true}}`))
	}},
	{"an integer keeps 64 bits", func(s *stage) {
		s.apply("a", spec(`size: 9007199254740993`)).created()
		s.mergePatch("b", label("x", "1")).ok().has(spec(`size: 9007199254740993`))
	}},
	{"a nullable field is owned when null", func(s *stage) {
		s.apply("a", spec(`note: null`)).created().ownedBy(".spec.note", "a")
		s.apply("b", spec(`note: text`)).conflictsWith("a", ".spec.note")
	}},
	{"a value must fit its type, range and enum", func(s *stage) {
		s.create("a", spec(`{size: -1, colour: pink, min: many}`)).invalid("spec.size", "spec.colour", "spec.min")
	}},
	{"an apply may not drop a required field", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.patch("a", applyType, tree.Merge(s.identity(), s.field(1))).invalid("spec.model") })
	}},
	{"a rule judges the merged object", func(s *stage) {
		s.apply("a", spec(`min: 5`)).created()
		s.keeps(func() { s.apply("b", spec(`max: 4`)).invalid("spec").says("min must not exceed max") })
	}},
	{"a rule compares with the old value", func(s *stage) {
		s.apply("a", spec(`serial: one`)).created()
		s.keeps(func() { s.apply("a", spec(`serial: two`)).invalid("spec.serial").says("serial is immutable") })
	}},
}
