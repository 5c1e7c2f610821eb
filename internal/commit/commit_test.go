package commit_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

var secret = cluster.Key{Resource: cluster.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}}, Name: "x"}

// A cell is an API of one object with one value. It is a Journal too, and logs both.
type cell struct {
	commit.API
	value           string
	version, status int
	log             []string
	// before, if set, runs ahead of each real write. An error is the answer to that write.
	before func(c *cell, nth int) error
	// deaf loses the answer to the first real write.
	deaf   bool
	writes int
}

func (c *cell) raw() cluster.Raw {
	if c.value == "" {
		return nil
	}
	return fmt.Appendf(nil, `{"metadata":{"name":"x","uid":"1","resourceVersion":"%d"},"data":{"v":%q},"status":{"n":%d}}`, c.version, c.value, c.status)
}

func (c *cell) Get(context.Context, cluster.Key) (cluster.Raw, error) {
	c.log = append(c.log, "get")
	return c.raw(), nil
}

func (c *cell) Delete(_ context.Context, _ cluster.Key, options cluster.WriteOptions) (cluster.Reply, error) {
	return c.set("", options)
}

func (c *cell) Apply(_ context.Context, _ cluster.Key, content tree.Map, _ bool, options cluster.WriteOptions) (cluster.Reply, error) {
	return c.set(tree.Field[string](content, "data", "v"), options)
}

func (c *cell) set(value string, options cluster.WriteOptions) (cluster.Reply, error) {
	if options.DryRun {
		c.log = append(c.log, "try")
		return cluster.Reply{Body: (&cell{value: value, version: c.version}).raw()}, nil
	}
	c.log = append(c.log, "set="+value)
	c.writes++
	if c.before != nil {
		if err := c.before(c, c.writes); err != nil {
			return cluster.Reply{}, err
		}
	}
	if c.value == "" && options.If != cluster.Missing || c.value != "" && options.If.ResourceVersion != strconv.Itoa(c.version) {
		return cluster.Reply{}, apierrors.NewConflict(schema.GroupResource{}, "x", errors.New("it has changed"))
	}
	c.value = value
	c.version++
	if c.deaf && c.writes == 1 {
		return cluster.Reply{Doubt: true}, apierrors.NewTimeoutError("no answer", 0)
	}
	return cluster.Reply{Body: c.raw()}, nil
}

func (c *cell) Before(cluster.Key, plan.Action, cluster.Raw, tree.Map) error { return c.note("save") }
func (c *cell) After(cluster.Key, cluster.Raw) error                         { return c.note("saved") }
func (c *cell) SaveAlone(cluster.Key, cluster.Raw) (string, error)           { return "file", c.note("file") }
func (c *cell) Discard(string) error                                         { return c.note("discard") }

func (c *cell) note(word string) error {
	c.log = append(c.log, word)
	return nil
}

// setTo is the goal of a value. It refuses an object whose value is "theirs".
type setTo struct {
	value    string
	then     planner.Goal
	recreate bool
}

func (s setTo) Decide(live *ownership.Object, server planner.Server, _ time.Time) planner.Decision {
	if live != nil {
		switch tree.Field[string](live.Content, "data", "v") {
		case s.value:
			return planner.Decision{Step: plan.Step{Action: plan.Unchanged}}
		case "theirs":
			return planner.Decision{Step: plan.Step{Action: plan.Refuse}}
		}
	}
	content := tree.Map{"apiVersion": "v1", "kind": "Secret", "data": tree.Map{"v": s.value}}
	decision := planner.Decision{Step: plan.Step{Action: plan.Apply}, Write: &planner.Write{Verb: planner.VerbApply, Content: content}}
	if _, err := server.DryRun(*decision.Write); err != nil {
		return planner.Failed(err)
	}
	if s.recreate {
		decision.Step.Action, decision.Write = plan.Recreate, &planner.Write{Verb: planner.VerbDelete}
	}
	if s.then != nil {
		decision.Then = &planner.FollowUp{Goal: func(*ownership.Object) planner.Goal { return s.then }, Failure: "half done"}
	}
	return decision
}

func TestAWriteIsConditionalAndIsDecidedAgainIfTheObjectMoves(t *testing.T) {
	on := func(write int, do func(*cell) error) func(*cell, int) error {
		return func(c *cell, nth int) error {
			if nth != write {
				return nil
			}
			return do(c)
		}
	}
	edit := func(value string) func(*cell) error {
		return func(c *cell) error { c.value, c.version = value, c.version+1; return nil }
	}
	deny := func(*cell) error { return errors.New("denied") }
	recreate := setTo{value: "new", recreate: true, then: setTo{value: "new"}}
	for _, c := range []struct {
		name    string
		goal    setTo
		cell    cell
		log     string
		outcome plan.Outcome
		value   string
		failure string
	}{
		{name: "undisturbed", log: "try save set=new saved", outcome: plan.Written, value: "new"},
		{name: "status moves", cell: cell{before: on(1, func(c *cell) error { c.status++; c.version++; return nil })},
			log: "try save set=new get set=new saved", outcome: plan.Written, value: "new"},
		{name: "content moves", cell: cell{before: on(1, edit("edited"))},
			log: "try save set=new get try save set=new saved", outcome: plan.Written, value: "new"},
		{name: "another takes it", cell: cell{before: on(1, edit("theirs"))}, log: "try save set=new get", outcome: plan.NotWritten, value: "theirs"},
		{name: "the answer is lost", cell: cell{deaf: true}, log: "try save set=new get", outcome: plan.Written, value: "new"},
		{name: "it never rests", cell: cell{before: func(c *cell, nth int) error { return edit(strconv.Itoa(nth))(c) }},
			outcome: plan.NotWritten, value: "10", failure: "keeps changing"},
		{name: "a second write follows", goal: setTo{value: "new", then: setTo{value: "tidy"}},
			log: "try save set=new saved try set=tidy", outcome: plan.Written, value: "tidy"},
		{name: "the second write fails", goal: setTo{value: "new", then: setTo{value: "tidy"}}, cell: cell{before: on(2, deny)},
			outcome: plan.Written, value: "new", failure: "half done: denied"},
		{name: "recreated", goal: recreate, log: "try save file set= get try set=new saved", outcome: plan.Written, value: "new"},
		{name: "the delete fails", goal: recreate, cell: cell{before: on(1, deny)},
			log: "try save file set= discard get", outcome: plan.NotWritten, value: "old", failure: "denied"},
		{name: "the create fails", goal: recreate, cell: cell{before: on(2, deny)}, outcome: plan.Written, failure: "saved in file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.goal.value == "" {
				c.goal.value = "new"
			}
			c.cell.value = "old"
			checked := commit.Check(t.Context(), &c.cell, commit.Target{Key: secret, Goal: c.goal}, c.cell.raw())
			result := commit.Write(t.Context(), &c.cell, checked, &c.cell)
			log := strings.Join(c.cell.log, " ")
			if result.Step.Outcome != c.outcome || c.cell.value != c.value || c.log != "" && log != c.log {
				t.Errorf("the outcome is %s and the value %q, after: %s", result.Step.Outcome, c.cell.value, log)
			}
			if (result.Cause != nil) != (c.failure != "") || !strings.Contains(fmt.Sprint(result.Cause), c.failure) {
				t.Errorf("the cause is %v, want %q", result.Cause, c.failure)
			}
		})
	}
}

func TestARecreateWithNoJournalDeletesNothing(t *testing.T) {
	c := &cell{value: "old"}
	checked := commit.Check(t.Context(), c, commit.Target{Key: secret, Goal: setTo{value: "new", recreate: true}}, c.raw())
	if result := commit.Write(t.Context(), c, checked, nil); result.Cause == nil || c.value != "old" {
		t.Errorf("the value is %q, and the cause %v", c.value, result.Cause)
	}
}

func TestA401FromAdmissionFailsOneObjectAndHidesItsValues(t *testing.T) {
	const value = "correct-horse-battery"
	for message, endsRun := range map[string]bool{
		"Unauthorized": true,
		`admission webhook "gate.example.com" denied the request: ` + value:             false,
		"ValidatingAdmissionPolicy 'gate' with binding 'gate' denied request: " + value: false,
	} {
		c := &cell{before: func(*cell, int) error { return apierrors.NewUnauthorized(message) }}
		checked := commit.Check(t.Context(), c, commit.Target{Key: secret, Goal: setTo{value: value}}, nil)
		cause := commit.Write(t.Context(), c, checked, nil).Cause
		if cause == nil || strings.Contains(cause.Error(), value) || commit.EndsRun(t.Context(), cause) != endsRun {
			t.Errorf("%s: the cause is %v, and should end the run: %v", message, cause, endsRun)
		}
	}
}
