package planner_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An echo is a server that stores what it is sent, and serves every API version but v0.
type echo struct {
	// rejects, if it has the verb, is the answer to a dry run.
	rejects map[planner.Verb]error
	// mutate, if set, plays a mutating webhook.
	mutate func(tree.Map)
}

func (echo) Model() (*model.Model, error)           { return model.Deduced, nil }
func (echo) Serves(apiVersion string) (bool, error) { return apiVersion != "v0", nil }
func (echo) Replicas() (fieldpath.Path, error)      { return nil, nil }
func (echo) View(string) (*ownership.Object, error) { return nil, errors.New("no other version") }

func (e echo) DryRun(write planner.Write) (*ownership.Object, error) {
	if err := e.rejects[write.Verb]; err != nil {
		return nil, err
	}
	stored := &ownership.Object{Content: tree.Copy(write.Content), Entries: write.Entries}
	if e.mutate != nil {
		e.mutate(stored.Content)
	}
	return stored, nil
}

// appliedBy returns an object to which managers have applied, given as pairs of a
// name and YAML. Its kind is ConfigMap unless the YAML says otherwise.
func appliedBy(t *testing.T, pairs ...string) *ownership.Object {
	t.Helper()
	live := &ownership.Object{Content: tree.Map{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": tree.Map{"name": "x", "namespace": "ns", "uid": "1"},
	}}
	for i := 0; i < len(pairs); i += 2 {
		var part tree.Map
		decode(t, "{"+pairs[i+1]+"}", &part)
		fields, err := model.Deduced.Fields(part)
		if err != nil {
			t.Fatal(err)
		}
		for _, field := range tree.Paths(fields.Leaves()) {
			v, _ := tree.Get(part, field)
			tree.Set(live.Content, field, v)
		}
		for _, name := range []string{"apiVersion", "kind"} {
			if part[name] != nil {
				live.Content[name] = part[name]
			}
		}
		live.Entries = append(live.Entries, ownership.Entry{
			Manager: pairs[i], Operation: metav1.ManagedFieldsOperationApply, APIVersion: "v1",
			Fields: fields.Leaves(), Time: time.Unix(int64(1000+i), 0),
		})
	}
	return live
}

// wantStep checks a decision's action, that it has a write only if that writes, and a text that it shows.
func wantStep(t *testing.T, decision planner.Decision, action plan.Action, text string) {
	t.Helper()
	step := decision.Step
	shown := fmt.Sprintf("%v %v %+v %+v", step.Reasons, step.Warnings, step.Refusal, step.Failure)
	if step.Action != action || (decision.Write != nil) != action.Writes() || !strings.Contains(shown, text) {
		t.Fatalf("the step is %s, %s, with the write %v; want %s and %q", step.Action, shown, decision.Write, action, text)
	}
}

// holdings lists each manager's fields.
func holdings(entries []ownership.Entry) string {
	var lines []string
	for _, entry := range entries {
		for _, field := range tree.Paths(entry.Fields) {
			lines = append(lines, entry.Manager+"@"+entry.APIVersion+field.String())
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func TestRemoveDeletesOnlyWhatIsOursAndHoldsNothing(t *testing.T) {
	const (
		ours   = `metadata: {annotations: {fieldwarden.io/owner: us}}`
		label  = `labels: {applyset.kubernetes.io/part-of: set}`
		member = `metadata: {annotations: {fieldwarden.io/owner: us}, ` + label + `}`
		helm   = `metadata: {annotations: {meta.helm.sh/release-name: shop}}`
	)
	inNamespace := []plan.Ref{{APIVersion: "v1", Kind: "Secret", Namespace: "x", Name: "stays"}}
	for _, c := range []struct {
		name    string
		live    []string
		goal    planner.Remove
		policy  planner.Policy
		server  echo
		action  plan.Action
		text    string
		leftSet bool
	}{
		{name: "missing", action: plan.Unchanged},
		{name: "ours", live: []string{"us", ours}, action: plan.Delete},
		{name: "another's", live: []string{"them", "data: {a: b}"}, action: plan.Refuse, text: `belongs to "them"`},
		{name: "another's, adopted", live: []string{"them", "data: {a: b}"}, policy: planner.Policy{Claims: planner.Claims{Adopt: true}}, action: plan.Delete},
		{name: "shared", live: []string{"us", ours}, policy: planner.Policy{Share: true}, action: plan.Keep, text: "only share it"},
		{name: "never pruned", live: []string{"us", ours}, policy: planner.Policy{NeverPrune: true}, action: plan.Keep, text: "never-prune"},
		{name: "marked to keep", live: []string{"us", `metadata: {annotations: {helm.sh/resource-policy: keep}}`}, action: plan.Keep, text: "resource-policy"},
		{name: "terminating", live: []string{"us", `data: {a: b}, metadata: {deletionTimestamp: now}`}, action: plan.Unchanged, text: "already"},
		{name: "a claim", live: []string{"us", "kind: PersistentVolumeClaim, " + ours}, action: plan.Keep, text: "--delete-data"},
		{name: "a claim, allowed", live: []string{"us", "kind: PersistentVolumeClaim, " + ours}, policy: planner.Policy{DeleteData: true}, action: plan.Delete},
		{name: "a namespace that holds what stays", live: []string{"us", "kind: Namespace, " + ours}, goal: planner.Remove{Staying: inNamespace},
			policy: planner.Policy{DeleteData: true}, action: plan.Keep, text: "Secret/x/stays"},
		{name: "a member", live: []string{"us", member}, goal: planner.Remove{Member: true}, action: plan.Delete},
		{name: "a member that Helm took", live: []string{"us", member, "helm", helm}, goal: planner.Remove{Member: true},
			action: plan.Keep, text: "helm", leftSet: true},
		{name: "a copy of a member", live: []string{"them", member}, goal: planner.Remove{Member: true}, action: plan.Keep, text: "not a member", leftSet: true},
		{name: "denied", live: []string{"us", ours}, server: echo{rejects: map[planner.Verb]error{planner.VerbDelete: errors.New("no way")}},
			action: plan.Fail, text: "no way"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var live *ownership.Object
			if c.live != nil {
				live = appliedBy(t, c.live...)
			}
			c.policy.Manager, c.policy.Set = "us", "set"
			c.goal.Rules.Base = c.policy
			decision := c.goal.Decide(live, c.server, time.Time{})
			wantStep(t, decision, c.action, c.text)
			if decision.Notes.LeftSet != c.leftSet {
				t.Errorf("LeftSet is %v", decision.Notes.LeftSet)
			}
		})
	}
}

func TestRestoreUndoesOnlyOurOwnWrite(t *testing.T) {
	before := []string{"old", "data: {a: '1'}"}
	after := []string{"us", "data: {a: '2'}"}
	immutable := echo{rejects: map[planner.Verb]error{planner.VerbRewrite: apierrors.NewInvalid(apischema.GroupKind{}, "x", nil)}}
	for _, c := range []struct {
		name   string
		live   []string
		saved  plan.Action
		force  bool
		server echo
		action plan.Action
		text   string
	}{
		{name: "as we left it", live: after, saved: plan.Apply, action: plan.Rewrite, text: `go back to "old"`},
		{name: "restored already", live: before, saved: plan.Apply, action: plan.Unchanged},
		{name: "edited since", live: []string{"us", "data: {a: '3'}"}, saved: plan.Apply, action: plan.Refuse, text: ".data.a"},
		{name: "edited since, forced", live: []string{"us", "data: {a: '3'}"}, saved: plan.Apply, force: true, action: plan.Rewrite, text: "force"},
		{name: "with a new owner", live: append([]string{"new", after[1]}, after...), saved: plan.Apply, action: plan.Refuse, text: `"new"`},
		{name: "deleted by us", saved: plan.Delete, action: plan.Create},
		{name: "deleted by another", saved: plan.Apply, action: plan.Refuse, text: "has been deleted"},
		{name: "recreated by us", live: after, saved: plan.Recreate, server: immutable, action: plan.Recreate},
		{name: "invalid", live: after, saved: plan.Apply, server: immutable, action: plan.Fail, text: "invalid"},
	} {
		t.Run(c.name, func(t *testing.T) {
			goal := planner.Restore{Before: appliedBy(t, before...), Action: c.saved, Manager: "us", Force: c.force}
			if c.saved != plan.Delete {
				goal.After = appliedBy(t, after...).Content
			}
			var live *ownership.Object
			if c.live != nil {
				live = appliedBy(t, c.live...)
			}
			decision := goal.Decide(live, c.server, time.Time{})
			wantStep(t, decision, c.action, c.text)
			if c.action == plan.Recreate {
				decision = decision.Then.Goal(nil).Decide(nil, c.server, time.Time{})
			}
			if decision.Write == nil {
				return
			}
			stored := appliedBy(t, decision.Write.Manager, before[1])
			owners := decision.Then.Goal(stored).Decide(stored, c.server, time.Time{}).Write
			if !tree.Equal(decision.Write.Content["data"], goal.Before.Content["data"]) || holdings(owners.Entries) != "old@v1.data.a" {
				t.Errorf("it writes %v, and then the owners %s", decision.Write.Content, holdings(owners.Entries))
			}
		})
	}
}

func TestRecordWidensAndNarrowsOnlyOurOwnParent(t *testing.T) {
	set := applyset.Set{Parent: plan.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "ns", Name: "x"}}
	scope := func(kinds ...string) applyset.Scope {
		var members []plan.Ref
		for _, kind := range kinds {
			members = append(members, plan.Ref{APIVersion: "v1", Kind: kind, Namespace: "ns"})
		}
		return set.ScopeOf(members...)
	}
	parent := func(manager string, kinds ...string) *ownership.Object {
		return &ownership.Object{Content: set.Manifest(scope(kinds...), manager)}
	}
	us := planner.Policy{Manager: "us"}
	adopting := planner.Policy{Manager: "us", Claims: planner.Claims{Adopt: true}}
	for _, c := range []struct {
		name   string
		live   *ownership.Object
		goal   planner.Goal
		action plan.Action
		text   string
		kinds  []string
	}{
		{"new", nil, planner.Record{Set: set, Add: scope("Pod"), Policy: us}, plan.Create, "", []string{"Pod"}},
		{"the same", parent("us", "Pod"), planner.Record{Set: set, Add: scope("Pod"), Policy: us}, plan.Unchanged, "", nil},
		{"widened", parent("us", "Pod"), planner.Record{Set: set, Add: scope("Secret"), Policy: us}, plan.Apply, "", []string{"Pod", "Secret"}},
		{"narrowed", parent("us", "Pod", "Secret", "Service"),
			planner.Record{Set: set, Add: scope("Pod"), Drop: scope("Pod", "Secret"), Policy: us}, plan.Apply, "", []string{"Pod", "Service"}},
		{"another's", parent("them", "Pod"), planner.Record{Set: set, Add: scope("Pod"), Policy: us}, plan.Refuse, `"them"`, nil},
		{"adopted", parent("them", "Pod"), planner.Record{Set: set, Add: scope(), Policy: adopting}, plan.Apply, "", []string{"Pod"}},
		{"no parent at all", appliedBy(t, "us", "data: {a: b}"), planner.Record{Set: set, Policy: adopting}, plan.Refuse, "another name", nil},
		{"emptied", parent("us", "Pod"), planner.RemoveRecord{Set: set, Emptied: scope("Pod"), Policy: us}, plan.Delete, "", nil},
		{"widened by another run", parent("us", "Pod", "Secret"), planner.RemoveRecord{Set: set, Emptied: scope("Pod"), Policy: us}, plan.Unchanged, "", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			decision := c.goal.Decide(c.live, echo{}, time.Time{})
			wantStep(t, decision, c.action, c.text)
			if c.kinds != nil && !set.Read(decision.Write.Content).Equal(scope(c.kinds...)) {
				t.Errorf("it writes %v", decision.Write.Content)
			}
		})
	}
}

func TestTransferMovesOwnersAndNoValue(t *testing.T) {
	both := []string{"old", "data: {a: '1', b: '2'}", "new", "data: {c: '3'}"}
	all := planner.Transfer{From: []string{"old"}, To: "new"}
	for _, c := range []struct {
		name    string
		live    []string
		removed bool // The first entry names a removed API version.
		goal    planner.Goal
		server  echo
		action  plan.Action
		text    string
		owners  string
	}{
		{name: "all", live: both, goal: all, action: plan.Rewrite, text: "2 fields", owners: "new@v1.data.a new@v1.data.b new@v1.data.c"},
		{name: "one path", live: both, goal: planner.Transfer{From: all.From, To: "new", Paths: []ownership.Path{ownership.MustParsePath(".data.a")}},
			action: plan.Rewrite, owners: "new@v1.data.a new@v1.data.c old@v1.data.b"},
		{name: "nothing to give", live: both[2:], goal: all, action: plan.Unchanged},
		{name: "a finalizer stays", live: []string{"old", "metadata: {finalizers: [a/b]}"},
			goal: planner.Transfer{From: all.From, To: "new", Named: true}, action: plan.Unchanged, text: "was not transferred"},
		{name: "a webhook would change a value", live: both, goal: all, server: echo{mutate: func(content tree.Map) { content["stamp"] = "now" }},
			action: plan.Fail, text: "nothing was written"},
		{name: "status moves", live: both, goal: all, server: echo{mutate: func(content tree.Map) { content["status"] = tree.Map{"n": "1"} }},
			action: plan.Rewrite, owners: "new@v1.data.a new@v1.data.b new@v1.data.c"},
		{name: "from a removed version", live: both, removed: true, goal: all, action: plan.Rewrite, text: "changes the API version",
			owners: "new@v1.data.a new@v1.data.b new@v1.data.c"},
		{name: "relabelled", live: both, removed: true, goal: planner.Relabel{}, action: plan.Rewrite, text: "v0",
			owners: "new@v1.data.c old@v1.data.a old@v1.data.b"},
		{name: "nothing to relabel", live: both, goal: planner.Relabel{}, action: plan.Unchanged},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := appliedBy(t, c.live...)
			if c.removed {
				live.Entries[0].APIVersion = "v0"
			}
			decision := c.goal.Decide(live, c.server, time.Time{})
			wantStep(t, decision, c.action, c.text)
			if decision.Write == nil {
				return
			}
			if got := holdings(decision.Write.Entries); got != c.owners || !tree.Equal(decision.Write.Content, live.Content) {
				t.Errorf("it writes %v with the owners %s", decision.Write.Content, got)
			}
			if decision.Verify(live) == nil {
				t.Error("an answer with the old owners passes")
			}
		})
	}
}
