package conformance

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// eventTimeout only ends the wait for an event that will never come.
const eventTimeout = 15 * time.Second

// watch demands that a watch from a resourceVersion begins with these events. The steps run once it is open.
func (s *stage) watch(from string, steps func(), want ...doc) {
	ctx, cancel := context.WithTimeout(s.ctx, eventTimeout)
	defer cancel()
	stream, err := s.with("watch", "true").with("resourceVersion", from).request(http.MethodGet, "").Stream(ctx)
	if err != nil {
		s.failf("opening a watch: %v", err)
	}
	defer func() { _ = stream.Close() }()
	steps()
	events := json.NewDecoder(stream)
	for i, expected := range want {
		var raw json.RawMessage
		var got doc
		if err := events.Decode(&raw); err != nil {
			s.failf("waiting for event %d, %s: %v", i+1, show(expected), err)
		}
		if err := utiljson.Unmarshal(raw, &got); err != nil || !contains(got, expected) {
			s.failf("event %d is %s\nwant %s", i+1, raw, show(expected))
		}
	}
}

func (s *stage) event(eventType string, parts ...doc) doc {
	return doc{"type": eventType, "object": tree.Merge(at(".metadata.name", s.name), tree.Merge(parts...))}
}

var listScenarios = []scenario{
	{"a list selects by label", func(s *stage) {
		s.apply("a", s.member()).created()
		s.sibling("other").apply("a").created()
		s.members().list().lists(s)
	}},
	{"a list selects by name", func(s *stage) {
		s.apply("a").created()
		s.sibling("other").apply("a").created()
		s.with("fieldSelector", "metadata.name="+s.name).list().lists(s)
	}},
	{"a list refuses to select by an unknown field", func(s *stage) {
		s.with("fieldSelector", "spec.noSuchField=1").list().badRequest()
	}},
	{"pages hold each object once, as it was at the first page", func(s *stage) {
		b, c := s.sibling("b"), s.sibling("c")
		for _, object := range []*stage{s, b, c} {
			object.apply("a", s.member(), s.field(1)).created()
		}
		first := s.members().with("limit", "2").list().lists(s, b)
		c.apply("a", s.member(), s.field(2)).ok()
		s.sibling("d").apply("a", s.member()).created()
		s.members().with("limit", "2").with("continue", first.text(".metadata.continue")).list().lists(c).has(doc{"items": []any{s.field(1)}})
	}},
	{"a watch reports each write in order", func(s *stage) {
		s.members().watch(s.members().list().lists().version(), func() {
			s.apply("a", s.member(), s.field(1)).created()
			s.apply("a", s.member(), s.field(2)).ok()
			s.delete().ok()
		}, s.event("ADDED", s.field(1)), s.event("MODIFIED", s.field(2)), s.event("DELETED", s.field(2)))
	}},
	{"a watch resumes after a resourceVersion", func(s *stage) {
		from := s.apply("a", s.member(), s.field(1)).created().version()
		second := s.apply("a", s.member(), s.field(2)).ok().version()
		s.members().watch(from, func() { s.delete().ok() }, s.event("MODIFIED", s.field(2), version(second)))
	}},
	{"a watch from resourceVersion 0 begins with what exists", func(s *stage) {
		s.apply("a", s.member(), s.field(1)).created()
		// With none at all, a real server times out if its watch cache lags behind writes to other kinds.
		s.members().watch("0", func() { s.delete().ok() }, s.event("ADDED", s.field(1)), s.event("DELETED"))
	}},
	{"a watch hears nothing of a no-op or a dry run", func(s *stage) {
		s.members().watch(s.apply("a", s.member(), s.field(1)).created().version(), func() {
			s.apply("a", s.member(), s.field(1)).ok()
			s.dryRun().apply("a", s.member(), s.field(2)).ok()
			s.apply("a", s.member(), s.field(3)).ok()
		}, s.event("MODIFIED", s.field(3)))
	}},
	{"an object that enters and leaves a selector is added and deleted", func(s *stage) {
		s.members().watch(s.apply("a", s.field(1)).created().version(), func() {
			s.apply("a", s.field(1), s.member()).ok()
			s.apply("a", s.field(1)).ok()
		}, s.event("ADDED"), s.event("DELETED"))
	}},
}
