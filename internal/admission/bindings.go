package admission

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
)

// The bindings enter the CEL as two constants, so that a hundred cost a write no more than
// one. boundNames maps a manager's name to its bindings' positions in subjects.

// A Binding lets only some users and groups write under a manager's name.
type Binding struct {
	Manager       string
	Users, Groups []string
}

// names are all that a bound manager writes under. A binding of a prefix has none.
func (b Binding) names() []string {
	if strings.HasSuffix(b.Manager, "*") {
		return nil
	}
	shared := b.Manager + ownership.SharedSuffix
	return []string{b.Manager, b.Manager + ".exe", b.Manager + ownership.RewriteSuffix, shared, shared + ownership.RewriteSuffix}
}

// BoundNames is the constant boundNames.
func (t tables) BoundNames() string {
	positions := map[string][]string{}
	for i, binding := range t.Bindings {
		for _, name := range binding.names() {
			positions[name] = append(positions[name], strconv.Itoa(i))
		}
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(positions)) {
		pairs = append(pairs, text(name)+": ["+strings.Join(positions[name], ", ")+"]")
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// Subjects is the constant subjects: the users and groups of each binding.
func (t tables) Subjects() string {
	var lists []string
	for _, binding := range t.Bindings {
		var subjects []string
		for _, user := range binding.Users {
			subjects = append(subjects, "user:"+user)
		}
		for _, group := range binding.Groups {
			subjects = append(subjects, "group:"+group)
		}
		lists = append(lists, list(subjects))
	}
	return "[" + strings.Join(lists, ",\n") + "]"
}

// Bound is true if a manager's name is bound.
func (t tables) Bound(manager string) string {
	if len(t.Bindings) == 0 {
		return "false"
	}
	conditions := []string{manager + " in " + t.scope + "boundNames"}
	for _, binding := range t.Bindings {
		if binding.names() == nil {
			conditions = append(conditions, matches(manager, []string{binding.Manager}))
		}
	}
	return anyOf(conditions)
}

// BoundToUser is true if a manager's name is bound to the user who makes the request.
func (t tables) BoundToUser(manager string) string {
	if len(t.Bindings) == 0 {
		return "false"
	}
	positions := t.scope + "boundNames[?" + manager + "].orValue([])"
	for i, binding := range t.Bindings {
		if binding.names() == nil {
			positions += fmt.Sprintf("\n+ (%s ? [%d] : [])", matches(manager, []string{binding.Manager}), i)
		}
	}
	return fmt.Sprintf("(%[1]s).exists(i, 'user:' + request.userInfo.username in %[2]ssubjects[i]\n"+
		"|| request.userInfo.?groups.orValue([]).exists(g, 'group:' + g in %[2]ssubjects[i]))", positions, t.scope)
}

// FreeOfOthersBindings is true if no possible owner of the old object is bound to other users only.
// It is for shortcuts.go, where "before" has the object's entries, and "owner" its annotation.
func (t tables) FreeOfOthersBindings() string {
	if len(t.Bindings) == 0 {
		return "true"
	}
	names := "before.map(e, string(e.manager)) + [owner, owner + " + text(ownership.RewriteSuffix) + "]"
	// A mark stands for its tool's managers even if they have no entry.
	for _, m := range marks() {
		whole, _ := spellings(m.managers)
		if bound := slices.DeleteFunc(whole, func(name string) bool { return !t.binds(name) }); len(bound) > 0 {
			names += fmt.Sprintf("\n+ (%s ? %s : [])", m.present(), list(bound))
		}
	}
	return fmt.Sprintf("(%s).all(name, !%s || %s)", names, t.Bound("name"), t.BoundToUser("name"))
}

func (t tables) binds(manager string) bool {
	return slices.ContainsFunc(t.Bindings, func(b Binding) bool { return tools.Matches(b.Manager, manager) || b.Manager == manager })
}
