package faults

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/plan"
)

// data is a ConfigMap's. Its key "version" is in our manifests, and is a rival's
// while its value starts with "rival".
type data = map[string]string

// A call sets one key, or with an empty value removes it. A call of ours applies
// that key and "version", and reverts the key "hotfix".
type call struct {
	ours       bool
	key, value string
}

// An answer is the data after another client's call, or how ours ended.
type answer struct {
	data            data
	refused, gaveUp bool
}

// oneAtATime is how the ConfigMap would behave if no two calls overlapped.
var oneAtATime = porcupine.Model{
	Init:  func() any { return data{"version": "0"} },
	Equal: func(a, b any) bool { return maps.Equal(a.(data), b.(data)) },
	Step: func(state, input, output any) (bool, any) {
		next, c, a := maps.Clone(state.(data)), input.(call), output.(answer)
		contested := strings.HasPrefix(next["version"], "rival")
		switch {
		case !c.ours:
			if next[c.key] = c.value; c.value == "" {
				delete(next, c.key)
			}
			return maps.Equal(next, a.data), next
		case a.gaveUp || a.refused:
			return a.gaveUp || contested, state
		}
		maps.DeleteFunc(next, func(key, _ string) bool { return key == "hotfix" || strings.HasPrefix(key, "ours") })
		next["version"], next[c.key] = c.value, c.value
		return !contested, next
	},
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	histories, calls, ours := 3, 0, map[string]int{}
	if *long {
		histories = 100
	}
	// Our own requests set the others off, so that a slow machine is no more
	// contended than a fast one.
	nudges := make(chan struct{})
	config := testproxy.Start(t, w.Server.Config(), func(*testproxy.Exchange) {
		if rand.N(3) == 0 {
			select {
			case nudges <- struct{}{}:
			default:
			}
		}
	}).Config()
	clients := []*fieldwarden.Client{w.connect(config, schemaCache), w.connect(config, schemaCache)}
	for i := range histories {
		history := w.history(fmt.Sprint("history-", i), clients, nudges)
		if !porcupine.CheckOperations(oneAtATime, history) {
			t.Fatalf("no order of these calls explains their answers: %+v", history)
		}
		calls += len(history)
		for _, operation := range history {
			if a := operation.Output.(answer); operation.Input.(call).ours {
				ours[fmt.Sprintf("refused=%t gave-up=%t", a.refused, a.gaveUp)]++
			}
		}
	}
	if ours["refused=false gave-up=false"] == 0 {
		t.Error("none of our applies went through")
	}
	t.Logf("%d histories, %d calls; ours: %v", histories, calls, ours)
}

// history lets two of us, two controllers, a person and a rival write at once.
func (w *world) history(name string, clients []*fieldwarden.Client, nudges <-chan struct{}) (history []porcupine.Operation) {
	target := w.configMap(name, `version: "0"`)
	w.apply(fieldwarden.Options{}, target)
	var mu sync.Mutex
	began := time.Now()
	record := func(c call, do func() answer) {
		operation := porcupine.Operation{Input: c, Call: int64(time.Since(began))}
		operation.Output = do()
		operation.Return = int64(time.Since(began))
		mu.Lock()
		defer mu.Unlock()
		history = append(history, operation)
	}
	set := func(manager, key, value string) {
		record(call{key: key, value: value}, func() answer {
			patch := strings.Replace(fmt.Sprintf(`{"data":{%q:%q}}`, key, value), `""`, "null", 1)
			stored, _, _ := unstructured.NestedStringMap(w.Patch(manager, target, patch).Object, "data")
			return answer{data: stored}
		})
	}

	var ours, others sync.WaitGroup
	for i, client := range clients {
		client := w.with(client, fieldwarden.Options{Revert: fieldwarden.RevertManual})
		ours.Go(func() {
			for n := range 8 {
				c := call{ours: true, key: fmt.Sprint("ours", i), value: fmt.Sprintf("v%d-%d", i, n)}
				manifest := w.configMap(name, fmt.Sprintf("version: %s, %s: %[1]s", c.value, c.key))
				record(c, func() answer {
					result, err := client.Apply(w.Context(), manifest)
					_, refused := errors.AsType[*fieldwarden.RefusedError](err)
					gaveUp := err != nil && !refused && result.Steps[0].Outcome == plan.NotWritten
					if err != nil && !refused && !strings.Contains(err.Error(), "keeps changing") {
						w.Error(err)
					}
					return answer{refused: refused, gaveUp: gaveUp}
				})
			}
		})
	}
	finished := make(chan struct{})
	for manager, key := range map[string]string{"controller-a": "a", "controller-b": "b", "kubectl-edit": "hotfix", "rival": "version"} {
		others.Go(func() {
			for n := 0; ; n++ {
				select {
				case <-finished:
					return
				case <-nudges:
				}
				if set(manager, key, fmt.Sprint(manager, n)); manager == "rival" {
					time.Sleep(rand.N(20 * time.Millisecond))
					set(manager, key, "")
				}
			}
		})
	}
	ours.Wait()
	close(finished)
	others.Wait()
	set("controller-a", "a", "last")
	return history
}

func TestAnObjectWhoseStatusNeverRestsIsStillWritten(t *testing.T) {
	t.Parallel()
	g := atOnce(t, 4)
	defer g.Wait()
	for _, latency := range []time.Duration{0, 30 * time.Millisecond} {
		for _, op := range operations[1:] {
			g.run(fmt.Sprint(op.name, " with a latency of ", latency), func(t *testing.T) {
				w := newWorld(t)
				options, manifests := op.setup(w, "web")
				target, finished := w.deployment("web", "a"), make(chan struct{})
				var controller sync.WaitGroup
				written := 0
				controller.Go(func() {
					for tick := time.Tick(time.Second / 20); w.setStatus(target, written+1); {
						written++
						select {
						case <-finished:
							return
						case <-tick:
						}
					}
				})
				// A busy machine may never read and write between two changes of status.
				// So that the test is not timed, the controller gives way after more lost
				// writes than a run allows for changes of any other sort.
				rest := sync.OnceFunc(func() { close(finished) })
				var sent atomic.Int32
				proxy := testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
					if time.Sleep(latency); x.Stores() && sent.Add(1) > 20 && !*long {
						rest()
					}
				})
				_, err := w.try(w.connect(proxy.Config(), schemaCache), options, manifests...)
				rest()
				controller.Wait()
				w.Must(err)
				live := w.Get(target)
				if !op.done(live) {
					t.Errorf("the object is %v", live)
				}
				if op.action != plan.Recreate && live != nil &&
					(field(live, "status", "replicas") != fmt.Sprint(written) || fmt.Sprint(owners(live, "status")) != "[controller]") {
					t.Errorf("after %d writes the status is %s, of %v", written, field(live, "status"), owners(live, "status"))
				}
			})
		}
	}
}

// setStatus reports whether the object is still there.
func (w *world) setStatus(of *object, replicas int) bool {
	status := w.Parsef(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, status: {replicas: %d}}`, of.GetName(), replicas)
	_, err := w.Resource(of).ApplyStatus(w.Context(), of.GetName(), status, metav1.ApplyOptions{FieldManager: "controller"})
	return err == nil
}
