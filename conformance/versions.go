package conformance

import (
	"math"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var versionScenarios = []scenario{
	{"an apply with none succeeds", func(s *stage) {
		s.stale()
		s.apply("a", s.field(3)).ok().has(s.field(3))
	}},
	{"an apply with the current one succeeds", func(s *stage) {
		s.stale()
		s.apply("a", s.field(3), version(s.live().version())).ok().has(s.field(3))
	}},
	{"an apply with a stale one conflicts, even when forced", func(s *stage) {
		old := s.stale()
		s.keeps(func() {
			s.apply("a", s.field(3), version(old)).conflict()
			s.force().apply("a", s.field(3), version(old)).conflict()
		})
	}},
	{"an apply with an impossible one only creates", func(s *stage) {
		never := version(strconv.FormatInt(math.MaxInt64, 10))
		s.apply("a", s.field(1), never).created()
		s.keeps(func() { s.apply("a", s.field(2), never).conflict() })
	}},
	{"an update with a stale one conflicts", func(s *stage) {
		old := s.stale()
		s.keeps(func() { s.update("a", s.field(3), version(old)).conflict() })
	}},
	{"an update with none is only for kinds that allow it", func(s *stage) {
		s.stale()
		if a := s.update("a", s.field(3), version("")); s.kind.UnconditionalUpdate {
			a.ok().has(s.field(3))
		} else {
			a.invalid("metadata.resourceVersion")
		}
	}},
	{"a merge patch with a stale one conflicts", func(s *stage) {
		old := s.stale()
		s.keeps(func() { s.mergePatch("a", s.field(3), version(old)).conflict() })
		s.mergePatch("a", s.field(3), version(s.live().version())).ok()
	}},
	{"a JSON patch that sets a stale one conflicts", func(s *stage) {
		old := s.stale()
		s.keeps(func() {
			s.jsonPatch("a", operation("replace", versionPath, old), operation("replace", s.kind.Field.Path, s.kind.Field.Values[2])).conflict()
		})
	}},
	{"a write answers with the one that a read then has", func(s *stage) {
		written := s.apply("a", s.field(1)).created()
		s.live().has(version(written.version()))
	}},
	{"an update that changes nothing keeps it", func(s *stage) {
		s.stale()
		s.keeps(func() { s.update("b").ok() })
	}},
	{"a patch that changes nothing keeps it", func(s *stage) {
		s.stale()
		s.keeps(func() { s.mergePatch("b", s.field(2)).ok() })
	}},
	{"a change of owners alone moves it", func(s *stage) {
		first := s.apply("a", s.field(1)).created()
		if second := s.apply("b", s.field(1)).ok(); second.version() == first.version() {
			second.failf("want a new resourceVersion")
		}
	}},
	{"that of a deleted object does not fit its successor", func(s *stage) {
		old := s.apply("a", s.field(1)).created().version()
		s.delete().ok()
		s.apply("a", s.field(1)).created()
		s.apply("a", s.field(2), version(old)).conflict()
	}},
	{"an update with a wrong uid conflicts", func(s *stage) {
		s.stale()
		s.keeps(func() { s.update("a", s.field(3), uid(strangerUID)).conflict() })
	}},
}

var patchScenarios = []scenario{
	{"a merge patch takes the field", func(s *stage) {
		s.apply("a", s.field(1), label("x", "1")).created()
		s.mergePatch("b", s.field(2)).ok().has(s.field(2), label("x", "1")).ownedBy(s.kind.Field.Path, "b:update")
	}},
	{"a JSON patch takes the field", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.jsonPatch("b", operation("replace", s.kind.Field.Path, s.kind.Field.Values[1])).ok().has(s.field(2)).ownedBy(s.kind.Field.Path, "b:update")
	}},
	{"a JSON patch whose test fails changes nothing", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() {
			s.jsonPatch("b",
				operation("replace", s.kind.Field.Path, s.kind.Field.Values[1]),
				operation("test", ".metadata.name", "another"),
			).invalid()
		})
	}},
	{"a strategic merge patch is only for kinds that allow it", func(s *stage) {
		s.apply("a", s.field(1)).created()
		if a := s.patch("b", types.StrategicMergePatchType, s.field(2)); s.kind.StrategicMerge {
			a.ok().has(s.field(2)).ownedBy(s.kind.Field.Path, "b:update")
		} else {
			a.fails(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType)
		}
	}},
	{"a patch does not create", func(s *stage) {
		s.mergePatch("a", s.manifest(s.field(1))).notFound()
		s.get().notFound()
	}},
	{"only an apply may be forced", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.force().mergePatch("b", s.field(2)).invalid("force") })
	}},
	{"a patch cannot rename", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.mergePatch("b", s.sibling("other").identity()).badRequest() })
	}},
	{"a patch cannot set the creation time", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.mergePatch("b", at(".metadata.creationTimestamp", "2001-01-01T00:00:00Z")).ok() })
	}},
}

var dryRunScenarios = []scenario{
	{"an apply creates nothing", func(s *stage) {
		s.dryRun().apply("a", s.field(1)).created().has(s.field(1)).ownedBy(s.kind.Field.Path, "a")
		s.get().notFound()
	}},
	{"an apply shows its result, and stores nothing", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.dryRun().force().apply("b", s.field(2)).ok().has(s.field(2)).ownedBy(s.kind.Field.Path, "b") })
	}},
	{"an apply still conflicts", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.dryRun().apply("b", s.field(2)).conflictsWith("a", s.kind.Field.Path)
	}},
	{"an apply is still validated", func(s *stage) {
		s.dryRun().apply("a", label("x", "not valid!")).invalid("metadata.labels")
	}},
	{"a create stores nothing, and sees what exists", func(s *stage) {
		s.dryRun().create("a", s.field(1)).created()
		s.create("a", s.field(1)).created()
		s.dryRun().create("a", s.field(1)).fails(http.StatusConflict, metav1.StatusReasonAlreadyExists)
	}},
	{"an update stores nothing, and sees a stale resourceVersion", func(s *stage) {
		old := s.stale()
		s.keeps(func() {
			s.dryRun().update("b", s.field(3)).ok().has(s.field(3))
			s.dryRun().update("b", s.field(3), version(old)).conflict()
		})
	}},
	{"a patch stores nothing", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.dryRun().mergePatch("b", s.field(2)).ok().has(s.field(2)) })
	}},
	{"a delete removes nothing", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.delete(text(`dryRun: [All]`)).ok() })
	}},
}
