package faults

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An intrusion is what another client does to an object. Each leaves the
// annotation that it names with the value "theirs".
type intrusion struct {
	name, annotation string
	// change is a patch, or empty for one that deletes the object and creates its own.
	change string
	// refusal is what a run that has yet to write must make of it.
	refusal plan.RefusalReason
}

var intrusions = []intrusion{
	{"adds a field", "extra", `{"metadata":{"annotations":{"extra":"theirs"}}}`, ""},
	{"changes our field", "note", `{"metadata":{"annotations":{"note":"theirs"}}}`, plan.Conflicting},
	{"claims the object", "extra", `{"metadata":{"annotations":{"extra":"theirs","fieldwarden.io/owner":"rival"},` +
		`"labels":{"applyset.kubernetes.io/part-of":null}}}`, plan.Foreign},
	{"replaces the object", "extra", "", plan.Foreign},
}

// An overlap is one intrusion, just before one of our requests.
type overlap struct {
	*world
	intrusion
	target *object
	// before counts our requests about the object, from 0 for the read.
	before int

	mu               sync.Mutex
	requests, stores int
	// left is the object as the intrusion left it, and early says that we had
	// stored nothing by then.
	left  *object
	early bool
}

func (o *overlap) handle(x *testproxy.Exchange) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.requests == o.before {
		if o.early = o.stores == 0; o.change == "" || o.Get(o.target) == nil {
			o.Delete(o.target)
			// Its values are those of our manifest, so that only the guard can stop us.
			theirs := o.deployment(o.target.GetName(), "a", "new")
			theirs.SetAnnotations(map[string]string{o.annotation: "theirs"})
			o.left, o.refusal = o.Create("rival", theirs), plan.Foreign
		} else {
			o.left = o.Patch("rival", o.target, o.change)
		}
	}
	if o.requests++; x.Method != http.MethodGet && !x.DryRun() {
		o.stores++
	}
}

// TestAnotherClientsWriteIsNeverLost puts each intrusion before each request that
// follows the read: the dry runs, the write, and the one that completes a rewrite.
func TestAnotherClientsWriteIsNeverLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var current sync.Map // each namespace's overlap
	client := w.connect(testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
		if _, rest, ok := strings.Cut(x.URL.Path, "/apis/apps/v1/namespaces/"); ok {
			o, _ := current.Load(strings.Split(rest, "/")[0])
			o.(*overlap).handle(x)
		}
	}).Config(), schemaCache)
	var forced atomic.Int32
	for round := 0; round == 0 || *long && forced.Load() < 1000 && !t.Failed(); round++ {
		g := atOnce(t, 8)
		for _, op := range operations {
			for _, intrusion := range intrusions {
				g.run(op.name+"/"+intrusion.name, func(t *testing.T) {
					w := newWorld(t)
					for before := 1; ; before++ {
						name := fmt.Sprint("overlap-", before)
						options, manifests := op.setup(w, name)
						options.Backup = filepath.Join(t.TempDir(), "backup")
						o := &overlap{world: w, intrusion: intrusion, target: w.deployment(name, "a"), before: before}
						current.Store(w.Namespace, o)
						result, err := w.try(client, options, manifests...)
						o.mu.Lock() // for good: the run is over
						if o.left == nil {
							if w.Check(err); before == 1 || !op.done(w.Get(o.target)) {
								t.Errorf("undisturbed, the run made %d requests and left %v", o.requests, w.Get(o.target))
							}
							return
						}
						forced.Add(1)
						if problem := o.findProblem(op, stepOf(result, o.target), err, options.Backup); problem != "" {
							t.Errorf("before request %d: %s; the run's error: %v", before, problem, err)
						}
					}
				})
			}
		}
		g.Wait()
	}
	t.Logf("%d forced overlaps", forced.Load())
}

func (o *overlap) findProblem(op operation, step plan.Step, err error, backup string) (problem string) {
	live := o.Get(o.target)
	refused, _ := errors.AsType[*fieldwarden.RefusedError](err)
	switch {
	case op.action == plan.Delete && o.refusal != plan.Foreign:
		// The flag asks for the object to go, with all that is on it.
		if saved, _ := os.ReadFile(backup); live != nil || !strings.Contains(string(saved), "theirs") {
			return "the object is still there, or its backup lacks their write"
		}
	case op.action == plan.Recreate && o.early && o.refusal == "":
		if saved, _ := os.ReadFile(step.SavedTo); err != nil || !op.done(live) || !strings.Contains(string(saved), "theirs") {
			return "the object is not recreated, or its saved file lacks their write"
		}
	case live == nil || live.GetAnnotations()[o.annotation] != "theirs":
		return "their write is lost"
	case !slices.Contains(owners(live, o.annotation), "rival"):
		return "their field is no longer theirs"
	case !o.early && op.action == plan.Recreate:
		if version(live) != version(o.left) || step.SavedTo == "" || !strings.Contains(fmt.Sprint(err), step.SavedTo) {
			return "they took the name first, so their object should be untouched and ours in the file that the error names"
		}
	case !o.early:
		if err != nil || step.Outcome != plan.Written || len(owners(live, "image")) != 1 || strings.Contains(owners(live, "image")[0], "/") {
			return fmt.Sprintf("our write came first, but is %s, with the image owned by %v", step.Outcome, owners(live, "image"))
		}
	case o.refusal == "":
		if err != nil || !op.done(live) {
			return "both writes should have been stored"
		}
	case version(live) != version(o.left) || step.Outcome != plan.NotWritten && step.Action != "":
		return fmt.Sprintf("the object should be untouched, and the step is %s", step.Outcome)
	case op.action != plan.Delete && (refused == nil || refused.Reason != o.refusal):
		return fmt.Sprintf("the run should be refused as %q", o.refusal)
	}
	return ""
}

func TestAnObjectThatIsDeletedMeanwhileIsNotBroughtBack(t *testing.T) {
	t.Parallel()
	for _, op := range []operation{applying, takingOver, reverting, recreating} {
		t.Run(op.name, func(t *testing.T) {
			w := newWorld(t)
			options, manifests := op.setup(w, "web")
			old := w.Get(manifests[0])
			var deleted atomic.Bool
			proxy := testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
				if x.Stores() && !deleted.Swap(true) {
					w.Delete(old)
				}
			})
			result, err := w.try(w.connect(proxy.Config(), schemaCache), options, manifests...)
			w.Must(err)
			if live := w.Get(old); !op.done(live) || live.GetUID() == old.GetUID() || result.Steps[0].Action != plan.Create {
				t.Errorf("the step is %s, and the object %v", result.Steps[0].Action, live)
			}
		})
	}
}

// A run that stalls between its rewrite and the write that completes it must leave
// the rewrite of a second run alone.
func TestTwoOfUsDoNotCompleteEachOthersRewrites(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Create("legacy", w.configMap("app", "old: x"))
	options := fieldwarden.Options{TakeOver: []string{"legacy"}}
	beforeSettling := func(do func(*testproxy.Exchange)) *fieldwarden.Client {
		var stores atomic.Int32
		return w.connect(testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
			if x.Stores() && stores.Add(1) == 2 {
				do(x)
			}
		}).Config(), schemaCache)
	}
	second := w.with(beforeSettling(func(x *testproxy.Exchange) { x.Fail(http.StatusForbidden) }), options)
	first := beforeSettling(func(*testproxy.Exchange) { _, _ = second.Apply(t.Context(), w.configMap("app", "second: x")) })
	_, err := w.try(first, options, w.configMap("app", "first: x"))
	w.Must(err)

	last := w.configMap("app", "third: x")
	w.apply(options, last)
	if data := field(w.Get(last), "data"); data != "map[third:x]" {
		t.Errorf("a key of ours lost its owner, and so stayed: %s", data)
	}
}
