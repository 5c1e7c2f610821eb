package conformance

import (
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var applyScenarios = []scenario{
	{"creates a missing object", func(s *stage) {
		s.apply("a", s.field(1)).created().has(s.identity(), s.field(1))
		s.live().has(s.field(1))
	}},
	{"gives a new object a uid and a creation time, which then stay", func(s *stage) {
		first := s.apply("a", s.field(1)).created()
		s.apply("a", s.field(2)).ok().has(uid(first.text(".metadata.uid")), at(".metadata.creationTimestamp", first.text(".metadata.creationTimestamp")))
	}},
	{"changes a field of its own", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("a", s.field(2)).ok().has(s.field(2))
		s.live().has(s.field(2))
	}},
	{"stores nothing when it is repeated", func(s *stage) {
		s.apply("a", s.field(1), label("x", "1")).created()
		s.keeps(func() { s.apply("a", s.field(1), label("x", "1")).ok() })
	}},
	{"removes a field that it leaves out", func(s *stage) {
		s.apply("a", s.field(2)).created()
		s.apply("a").ok().has(s.unset()).ownedBy(s.kind.Field.Path)
	}},
	{"removes a label that it leaves out", func(s *stage) {
		s.apply("a", label("x", "1"), label("y", "2")).created()
		s.apply("a", label("y", "2")).ok().lacks(labelPath("x")).has(label("y", "2"))
	}},
	{"keeps the fields of other managers", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("b", label("x", "1")).ok().has(s.field(1), label("x", "1"))
	}},
	{"merges annotations by key", func(s *stage) {
		s.apply("a", text(`metadata: {annotations: {example.com/a: "1"}}`)).created()
		s.apply("b", text(`metadata: {annotations: {example.com/b: "2"}}`)).ok().has(text(`metadata: {annotations: {example.com/a: "1", example.com/b: "2"}}`))
	}},
	{"merges finalizers as a set", func(s *stage) {
		s.apply("a", finalizers("example.com/a")).created()
		s.apply("b", finalizers("example.com/b")).ok().has(finalizers("example.com/a", "example.com/b"))
		s.apply("a").ok().has(finalizers("example.com/b"))
	}},
	{"needs a manager", func(s *stage) {
		s.apply("", s.field(1)).invalid("fieldManager")
		s.get().notFound()
	}},
	{"refuses a manager name of over 128 bytes", func(s *stage) {
		s.apply(strings.Repeat("m", 129), s.field(1)).invalid("fieldManager")
		s.apply(strings.Repeat("m", 128), s.field(1)).created()
	}},
	{"refuses a body with managedFields", func(s *stage) {
		first := s.apply("a", s.field(1)).created()
		s.keeps(func() { s.apply("a", s.field(2), at(ownersPath, lookup(first.body, ownersPath))).badRequest() })
	}},
	{"refuses a body with another name", func(s *stage) {
		other := s.sibling("other")
		s.apply("a", other.identity()).badRequest()
		s.get().notFound()
		other.get().notFound()
	}},
	{"refuses a body of another version", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() {
			s.apply("a", s.field(2), doc{"apiVersion": s.kind.GroupVersionKind.GroupVersion().String() + "9"}).badRequest()
		})
	}},
	{"refuses an invalid label", func(s *stage) {
		s.apply("a", label("x", "not valid!")).invalid("metadata.labels")
		s.get().notFound()
	}},
	{"does not create an object whose uid it names", func(s *stage) {
		s.apply("a", uid(strangerUID)).conflict()
		s.get().notFound()
	}},
	{"refuses a wrong uid", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.apply("a", s.field(2), uid(strangerUID)).invalid("metadata.uid") })
	}},
	{"accepts the right uid", func(s *stage) {
		first := s.apply("a", s.field(1)).created()
		s.apply("a", s.field(2), uid(first.text(".metadata.uid"))).ok().has(s.field(2))
	}},
	{"makes an object that a create then finds in its way", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.create("b", s.field(2)).fails(http.StatusConflict, metav1.StatusReasonAlreadyExists) })
	}},
}

// strangerUID is the uid of no object.
const strangerUID = "00000000-0000-4000-8000-000000000000"

func finalizers(names ...any) doc { return at(".metadata.finalizers", names) }

var generationScenarios = []scenario{
	{"starts at 1", func(s *stage) {
		s.apply("a", s.field(1)).created().has(generation(1))
		s.sibling("created").create("a", generation(7)).created().has(generation(1))
	}},
	{"rises by one with each change of content", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("a", s.field(2)).ok().has(generation(2))
		s.update("b", s.field(3)).ok().has(generation(3))
	}},
	{"stays when a label changes", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("a", s.field(1), label("x", "1")).ok().has(generation(1))
	}},
	{"stays when only the owners change", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.apply("b", s.field(1)).ok().has(generation(1))
	}},
	{"cannot be written", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.update("b", generation(9)).ok().has(generation(1))
	}},
}

func generation(n int) doc { return at(generationPath, n) }
