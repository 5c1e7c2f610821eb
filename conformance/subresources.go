package conformance

import "github.com/fieldwarden/fieldwarden/internal/tree"

var statusScenarios = []scenario{
	{"an apply with no resourceVersion succeeds", func(s *stage) {
		s.stale()
		s.status().apply("c", s.statusField(1)).ok().has(s.statusField(1))
		s.status().apply("c", s.statusField(2)).ok()
		s.live().has(s.statusField(2), s.field(2))
	}},
	{"an apply with the current resourceVersion succeeds", func(s *stage) {
		s.stale()
		s.status().apply("c", s.statusField(1), version(s.live().version())).ok().has(s.statusField(1))
	}},
	{"an apply with a stale resourceVersion conflicts", func(s *stage) {
		old := s.stale()
		s.keeps(func() { s.status().apply("c", s.statusField(1), version(old)).conflict() })
	}},
	{"an update with a stale resourceVersion conflicts", func(s *stage) {
		old := s.stale()
		s.keeps(func() { s.status().update("c", s.statusField(1), version(old)).conflict() })
	}},
	{"an apply does not create", func(s *stage) {
		s.status().apply("c", s.manifest(), s.statusField(1)).notFound()
		s.get().notFound()
	}},
	{"its entry names the subresource", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().apply("a", s.statusField(1)).ok().managedBy("a", "a/status").ownedBy(s.kind.StatusField.Path, "a/status")
	}},
	{"its applier neither changes nor owns the spec", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().apply("c", s.field(2), s.statusField(1)).ok()
		s.live().has(s.field(1), s.statusField(1)).ownedBy(s.kind.Field.Path, "a")
	}},
	{"an update changes nothing else", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().update("c", s.field(2), s.statusField(1)).ok()
		s.live().has(s.field(1), s.statusField(1)).ownedBy(s.kind.StatusField.Path, "c:update/status")
	}},
	{"a patch changes nothing else", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().mergePatch("c", s.field(2), s.statusField(1)).ok().has(s.field(1), s.statusField(1))
	}},
	{"a create drops it", func(s *stage) {
		s.create("a", s.statusField(1)).created().lacks(s.kind.StatusField.Path).ownedBy(s.kind.StatusField.Path)
	}},
	{"an apply to the object neither changes nor owns it", func(s *stage) {
		s.apply("a", s.field(1), s.statusField(2)).created().lacks(s.kind.StatusField.Path)
		s.status().apply("c", s.statusField(1)).ok()
		s.apply("a", s.field(2), s.statusField(2)).ok().has(s.statusField(1)).ownedBy(s.kind.StatusField.Path, "c/status")
	}},
	{"an update of the object keeps it", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().apply("c", s.statusField(1)).ok()
		s.update("a", s.field(2), s.statusField(2)).ok().has(s.field(2), s.statusField(1))
	}},
	{"two appliers conflict until one forces", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().apply("c", s.statusField(1)).ok()
		s.status().apply("d", s.statusField(2)).conflictsWith("c", s.kind.StatusField.Path)
		s.status().force().apply("d", s.statusField(2)).ok().ownedBy(s.kind.StatusField.Path, "d/status")
	}},
	{"a write leaves the generation", func(s *stage) {
		first := s.apply("a", s.field(1)).created()
		s.status().apply("c", s.statusField(1)).ok().has(at(generationPath, lookup(first.body, generationPath)))
	}},
	{"a repeated apply stores nothing", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().apply("c", s.statusField(1)).ok()
		s.keeps(func() { s.status().apply("c", s.statusField(1)).ok() })
	}},
	{"a dry run stores nothing", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.keeps(func() { s.status().dryRun().apply("c", s.statusField(1)).ok().has(s.statusField(1)) })
	}},
	{"a write cannot set managedFields", func(s *stage) {
		s.apply("a", s.field(1)).created()
		s.status().mergePatch("c", s.statusField(1), noOwners).ok().ownedBy(s.kind.Field.Path, "a")
	}},
}

var widgetStatusScenarios = []scenario{
	{"each applier has its own condition", func(s *stage) {
		s.apply("a").created()
		s.status().apply("c", text(`status: {conditions: [{type: A, status: "True"}]}`)).ok()
		s.status().apply("d", text(`status: {conditions: [{type: B, status: "True"}]}`)).ok().has(text(`status: {conditions: [{type: A}, {type: B}]}`))
		s.status().apply("c", s.statusField(1)).ok().has(text(`status: {conditions: [{type: B}]}`))
	}},
	{"it is validated", func(s *stage) {
		s.apply("a").created()
		s.keeps(func() { s.status().apply("c", text(`status: {phase: Lost}`)).invalid() })
	}},
	{"a write cannot change labels", func(s *stage) {
		s.apply("a").created()
		s.status().mergePatch("c", s.statusField(1), label("x", "1")).ok().lacks(labelPath("x"))
	}},
}

func replicas(n int) doc { return at(".spec.replicas", n) }

var scaleScenarios = []scenario{
	{"a read shows the count, and the object's identity", func(s *stage) {
		first := s.apply("a", s.count(2)).created()
		s.scale().get().ok().has(text(`{apiVersion: autoscaling/v1, kind: Scale}`), replicas(2), version(first.version()), uid(first.text(".metadata.uid")))
	}},
	{"an update changes the count and nothing else", func(s *stage) {
		s.apply("a", s.count(2), s.field(1)).created()
		before := s.live()
		s.scale().put("hpa", s.scale().get().ok().body, replicas(5)).ok().has(replicas(5))
		s.live().has(tree.Merge(at(s.kind.Field.Path, lookup(before.body, s.kind.Field.Path)), s.count(5)))
	}},
	{"a patch takes the count, under the subresource's name", func(s *stage) {
		s.apply("a", s.count(2)).created()
		s.scale().mergePatch("hpa", replicas(5)).ok()
		s.live().has(s.count(5)).ownedBy(s.kind.ScalePath, "hpa:update/scale")
	}},
	{"the next apply of the count conflicts", func(s *stage) {
		s.apply("a", s.count(2)).created()
		s.scale().mergePatch("hpa", replicas(5)).ok()
		s.apply("a", s.count(2)).conflictsWith("hpa", s.kind.ScalePath)
	}},
	{"an apply without the count leaves it", func(s *stage) {
		s.apply("a", s.count(2)).created()
		s.scale().mergePatch("hpa", replicas(5)).ok()
		s.apply("a").ok().has(s.count(5))
	}},
	{"an update with a stale resourceVersion conflicts", func(s *stage) {
		s.apply("a", s.count(2)).created()
		old := s.scale().get().ok()
		s.apply("a", s.count(3)).ok()
		s.keeps(func() { s.scale().put("hpa", old.body, replicas(5)).conflict() })
	}},
	{"a negative count is invalid", func(s *stage) {
		s.apply("a", s.count(2)).created()
		s.keeps(func() { s.scale().mergePatch("hpa", replicas(-1)).invalid() })
	}},
	{"a missing object is not found", func(s *stage) {
		s.scale().get().notFound()
		s.scale().mergePatch("hpa", replicas(1)).notFound()
	}},
}
