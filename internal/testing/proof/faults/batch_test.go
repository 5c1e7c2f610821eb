package faults

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A batch is a run that does one of everything.
type batch struct {
	*world
	manifests []*object
	// watched are all objects that the run writes, but for its set's parent.
	watched []*object
	parent  *object
	before  []*object
	// parentBefore is the parent's version.
	parentBefore string
}

var (
	batchOptions = fieldwarden.Options{
		Set: "shop", Prune: true, TakeOver: []string{"legacy"}, Revert: fieldwarden.RevertAll, Recreate: true,
	}
	batchFlags = []string{"--set=shop", "--prune", "--take-over=legacy", "--revert", "--recreate"}
)

func (w *world) crd(versions string) *object {
	crd := w.Parsef(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.test}
spec: {group: $NS.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s]}`, versions)
	w.Cleanup(func() { w.Delete(crd) })
	return crd
}

func newBatch(w *world) *batch {
	frozen := func(data string) *object {
		manifest := w.configMap("recreated", data)
		manifest.Object["immutable"] = true
		return manifest
	}
	pruned := w.Parsef(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: pruned, namespace: $NS}}`)
	w.apply(batchOptions, w.configMap("applied", "a: old, b: old"), w.configMap("reverted", "a: ours"), frozen("a: old"), pruned)
	w.Patch("kubectl-edit", w.configMap("reverted", ""), `{"data":{"a":"hotfix","b":"hotfix"}}`)
	w.Create("legacy", w.deployment("taken", "a", "old", "sidecar"))

	b := &batch{world: w, parent: w.Parsef(`{apiVersion: v1, kind: Secret, metadata: {name: shop, namespace: $NS}}`), manifests: []*object{
		w.Parsef(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-2}}`),
		w.crd(`{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}`),
		w.Parsef(`{apiVersion: $NS.test/v1, kind: Widget, metadata: {name: first, namespace: $NS-2}, size: 1}`),
		w.configMap("created", "a: new"),
		w.configMap("applied", "a: new"),
		w.configMap("reverted", "a: ours"),
		frozen("a: new"),
		w.deployment("taken", "a", "new"),
	}}
	b.watched = append(slices.Clone(b.manifests), pruned)
	b.before, b.parentBefore = b.read(), version(b.Get(b.parent))
	return b
}

func (b *batch) read() []*object {
	live := make([]*object, len(b.watched))
	for i, of := range b.watched {
		live[i] = b.Get(of)
	}
	return live
}

var setID = regexp.MustCompile(`applyset-[\w-]+-v1`)

// describe gives an object's content and owners, without what differs from one
// namespace or moment to the next.
func (b *batch) describe(live *object) string {
	if live == nil {
		return "missing"
	}
	live = live.DeepCopy()
	entries := map[string]string{}
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "" {
			entries[entry.Manager+" "+string(entry.Operation)] = entry.FieldsV1.GetRawString()
		}
	}
	for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(live.Object, "metadata", name)
	}
	unstructured.RemoveNestedField(live.Object, "metadata", "annotations", "fieldwarden.io/applied")
	delete(live.Object, "status")
	text, err := yaml.Marshal([]any{live.Object, entries})
	b.Must(err)
	return setID.ReplaceAllString(strings.ReplaceAll(string(text), b.Namespace, "NS"), "SET")
}

func (b *batch) state() map[string]string {
	state := map[string]string{"parent": b.describe(b.Get(b.parent))}
	for i, live := range b.read() {
		state[b.name(i)] = b.describe(live)
	}
	return state
}

func (b *batch) name(i int) string {
	return strings.ReplaceAll(ownership.RefOf(b.watched[i].Object).String(), b.Namespace, "NS")
}

// A counter names requests so that the same one can be found in another run,
// whatever the order in which concurrent ones arrive.
type counter struct {
	ns   string
	mu   sync.Mutex
	seen map[string]int
}

func (c *counter) name(x *testproxy.Exchange) string {
	name := x.Method + " " + strings.ReplaceAll(x.URL.Path, c.ns, "NS")
	if x.DryRun() {
		name += " dry"
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		c.seen = map[string]int{}
	}
	c.seen[name]++
	return fmt.Sprintf("%s #%d", name, c.seen[name])
}

// A reference is what the batch does when nothing goes wrong.
type reference struct {
	requests []string
	state    map[string]string
}

// polled matches the later rounds of waiting for a CRD, whose number varies.
var polled = regexp.MustCompile(`^GET (/apis/NS.test/v1|/openapi/v3) #([4-9]|\d\d+)$`)

func undisturbed(w *world) reference {
	b, requests := newBatch(w), map[string]bool{}
	c := &counter{ns: w.Namespace}
	proxy := w.Proxy(func(x *testproxy.Exchange) {
		if name := c.name(x); !polled.MatchString(name) {
			c.mu.Lock()
			defer c.mu.Unlock()
			requests[name] = true
		}
	})
	result, err := w.try(w.connect(proxy.Config(), ""), batchOptions, b.manifests...)
	w.Must(err)
	var actions []plan.Action
	for _, of := range b.watched {
		actions = append(actions, stepOf(result, of).Action)
	}
	if got := fmt.Sprint(actions); got != "[create create create create apply rewrite recreate rewrite delete]" {
		w.Fatalf("the batch does not do one of everything: %s", got)
	}
	return reference{requests: slices.Sorted(maps.Keys(requests)), state: b.state()}
}

// checkReport compares what a run says that it wrote with what the server holds.
func (b *batch) checkReport(want reference, result *plan.Plan, failed bool) {
	b.Helper()
	for i, live := range b.read() {
		step := stepOf(result, b.watched[i])
		touched, finished := version(live) != version(b.before[i]), b.describe(live) == want.state[b.name(i)]
		switch {
		case !failed && (!finished || step.Outcome != plan.Written):
			b.Errorf("the run succeeded, but %s is %q and\n%s", b.name(i), step.Outcome, cmp.Diff(want.state[b.name(i)], b.describe(live)))
		case step.Outcome == plan.Unknown:
		case (step.Outcome == plan.Written) != touched:
			b.Errorf("%s is reported as %q, but changed is %t: %+v", b.name(i), step.Outcome, touched, step.Failure)
		case step.Outcome == plan.Written && step.Failure == nil && !finished:
			b.Errorf("%s is reported as done, but\n%s", b.name(i), cmp.Diff(want.state[b.name(i)], b.describe(live)))
		}
		if b.watched[i].GetName() == "recreated" && live == nil && (step.SavedTo == "" || step.Failure == nil) {
			b.Errorf("%s is gone, and its step does not say so, or where it is saved: %+v", b.name(i), step)
		}
	}
}

// untouched reports whether the next run would be the undisturbed one.
func (b *batch) untouched() bool {
	return version(b.Get(b.parent)) == b.parentBefore && slices.EqualFunc(b.before, b.read(), func(x, y *object) bool { return version(x) == version(y) })
}

// checkConverges runs the batch again, with nothing in its way.
func (b *batch) checkConverges(want reference) {
	b.Helper()
	b.apply(batchOptions, b.manifests...)
	if diff := cmp.Diff(want.state, b.state()); diff != "" {
		b.Errorf("running again does not end as an undisturbed run does:\n%s", diff)
	}
	for _, step := range b.apply(batchOptions, b.manifests...).Steps {
		if step.Action != plan.Unchanged {
			b.Errorf("a third run is not at rest: %s %s %v", step.Action, step.Object, step.Reasons)
		}
	}
}
