package ready

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A subject is an object that is being judged.
type subject struct {
	*unstructured.Unstructured
	// current are the conditions that count. outdated are those of an older generation.
	current, outdated []condition
	// observed is status.observedGeneration, if hasObserved.
	observed    int64
	hasObserved bool

	// hasStatus says that the kind has a status subresource.
	hasStatus bool
	// answerBy is when a controller has had time to answer the last write. It may be zero.
	now, answerBy   time.Time
	bindsOnFirstUse func(class string) (bool, error)
	readyColumn     func() (column, error)
}

// A condition has the status "True", "False" or "Unknown", however the controller spells those.
type condition struct {
	kind, status, reason, message string
	// generation is 0 if the condition names none.
	generation int64
}

func (c condition) String() string {
	return withDetail(c.kind+" is "+c.status, cmp.Or(c.message, c.reason))
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}

func newSubject(object *unstructured.Unstructured, now time.Time) subject {
	s := subject{Unstructured: object, now: now}
	status := tree.Field[tree.Map](object.Object, "status")
	s.observed, s.hasObserved = integer(status["observedGeneration"])
	all := readConditions(status["conditions"])
	// A route of the Gateway API has conditions for each gateway that it is attached to.
	for _, item := range tree.Field[[]any](status, "parents") {
		parent, _ := item.(tree.Map)
		all = append(all, readConditions(parent["conditions"])...)
	}
	for _, c := range all {
		if s.isOutdated(c) {
			s.outdated = append(s.outdated, c)
		} else {
			s.current = append(s.current, c)
		}
	}
	return s
}

// readConditions reads a list of conditions, or a map of them by type. Of several with
// one type the last counts, because some controllers append to a history.
func readConditions(value any) (all []condition) {
	add := func(c condition) {
		all = append(slices.DeleteFunc(all, func(other condition) bool { return other.kind == c.kind }), c)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if c := readCondition("", item); c.kind != "" {
				add(c)
			}
		}
	case tree.Map:
		for _, kind := range slices.Sorted(maps.Keys(value)) {
			add(readCondition(kind, value[kind]))
		}
	}
	return all
}

func readCondition(kind string, value any) condition {
	fields, isMap := value.(tree.Map)
	if !isMap {
		fields = tree.Map{"status": value}
	}
	c := condition{
		kind: cmp.Or(text(fields["type"]), kind), status: text(fields["status"]),
		reason: text(fields["reason"]), message: text(fields["message"]),
	}
	c.generation, _ = integer(fields["observedGeneration"])
	switch strings.ToLower(c.status) {
	case "true":
		c.status = "True"
	case "false":
		c.status = "False"
	case "", "unknown":
		c.status = "Unknown"
	}
	return c
}

// text returns a scalar as text, and nothing for any other value.
func text(value any) string {
	switch value.(type) {
	case nil, tree.Map, []any:
		return ""
	}
	return fmt.Sprint(value)
}

// integer also reads a string of digits, which is how Argo Rollouts writes a generation.
func integer(value any) (int64, bool) {
	n, err := strconv.ParseInt(text(value), 10, 64)
	return n, err == nil
}

func (s subject) isOutdated(c condition) bool {
	return c.generation > 0 && c.generation < s.GetGeneration()
}

// behind reports whether the whole status is that of an older generation.
func (s subject) behind() bool { return s.hasObserved && s.observed < s.GetGeneration() }

func (s subject) awaitGeneration() Verdict {
	return pending("its controller has not seen generation %d yet", s.GetGeneration())
}

// find returns the first current condition that has a status and one of some types.
func (s subject) find(status string, kinds ...string) (condition, bool) {
	i := slices.IndexFunc(s.current, func(c condition) bool { return c.status == status && c.isOneOf(kinds) })
	if i < 0 {
		return condition{}, false
	}
	return s.current[i], true
}

func (c condition) isOneOf(kinds []string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, c.kind) })
}

// count returns a number of the object's, or 0.
func (s subject) count(names ...string) int64 {
	n, _ := integer(tree.Field[any](s.Object, names...))
	return n
}

func (s subject) text(names ...string) string { return text(tree.Field[any](s.Object, names...)) }

// withoutOutdated returns a copy of the object that lacks the conditions of older generations.
func (s subject) withoutOutdated() tree.Map {
	object := maps.Clone(s.Object)
	status := maps.Clone(tree.Field[tree.Map](object, "status"))
	if list, isList := status["conditions"].([]any); isList {
		status["conditions"] = slices.DeleteFunc(slices.Clone(list), func(item any) bool { return s.isOutdated(readCondition("", item)) })
		object["status"] = status
	}
	return object
}
