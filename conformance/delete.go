package conformance

import "net/http"

const deletionPath = ".metadata.deletionTimestamp"

// terminating leaves the object deleted, and held by a finalizer of the manager "a".
func (s *stage) terminating() {
	s.apply("a", s.field(1), finalizers("example.com/hold")).created()
	s.delete().ok()
	s.live().text(deletionPath)
}

var deleteScenarios = []scenario{
	{"removes the object, once", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.delete().ok()
		s.get().notFound()
		s.delete().notFound()
	}},
	{"honours a uid precondition", func(s *stage) {
		first := s.apply("a", s.field(1)).created()
		s.keeps(func() { s.delete(at(".preconditions.uid", strangerUID)).conflict() })
		s.delete(at(".preconditions.uid", first.text(".metadata.uid"))).ok()
	}},
	{"honours a resourceVersion precondition", func(s *stage) {
		old := s.stale()
		s.keeps(func() { s.delete(at(".preconditions.resourceVersion", old)).conflict() })
		s.delete(at(".preconditions.resourceVersion", s.live().version())).ok()
	}},
	{"waits for a finalizer, and the owners stay", func(s *stage) {
		s.terminating()
		s.live().ownedBy(s.kind.Field.Path, "a").ownedBy(deletionPath)
	}},
	{"ends when a patch removes the last finalizer", func(s *stage) {
		s.terminating()
		s.mergePatch("b", at(".metadata.finalizers", nil)).ok()
		s.get().notFound()
	}},
	{"ends when an apply drops the last finalizer", func(s *stage) {
		s.terminating()
		s.apply("a", s.field(1)).ok()
		s.get().notFound()
	}},
	{"lets the object change meanwhile", func(s *stage) {
		s.terminating()
		s.apply("a", s.field(2), finalizers("example.com/hold")).ok().has(s.field(2)).text(deletionPath)
	}},
	{"refuses a new finalizer meanwhile", func(s *stage) {
		s.terminating()
		s.keeps(func() { s.apply("b", finalizers("example.com/late")).invalid("metadata.finalizers") })
	}},
	{"cannot be undone", func(s *stage) {
		s.terminating()
		s.keeps(func() { s.mergePatch("b", at(deletionPath, nil)).ok() })
	}},
	{"cannot be started by a patch", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() {
			s.mergePatch("b", at(deletionPath, "2001-01-01T00:00:00Z")).invalid("metadata.deletionTimestamp")
		})
	}},
	{"of a collection takes only what is selected", func(s *stage) {
		other := s.sibling("other")
		s.apply("a", s.member()).created()
		other.apply("a").created()
		s.members().send(http.MethodDelete, "", "", "", nil).ok()
		s.get().notFound()
		other.live()
	}},
}
