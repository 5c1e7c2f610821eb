package projection_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

var (
	histories = flag.Int("histories", 3, "how many concurrent histories to check")
	firstSeed = flag.Int("seed", 0, "the seed of the first history with damaged values")
	overlaps  = flag.Int("overlaps", 20, "how many writes to force between a read and a write of the projector")
)

func (w *world) twoProjectors() [2]dynamic.ResourceInterface {
	_, second := w.startProjector()
	return [2]dynamic.ResourceInterface{w.view, second}
}

func TestTwentyClientsThroughTwoProjectorsLoseNothing(t *testing.T) {
	t.Parallel()
	const clients, rounds = 20, 3
	w := newWorld(t)
	projectors := w.twoProjectors()
	var group sync.WaitGroup
	for i := range clients {
		group.Go(func() {
			for round := range rounds { // In the first, they also race to create the object.
				object := w.manifest(fmt.Sprintf("spec: {config: {key%d: round%d}}", i, round))
				if _, err := projectors[i%2].Apply(t.Context(), "db", object, metav1.ApplyOptions{FieldManager: fmt.Sprint("client", i)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	view := w.get()
	for i := range clients {
		path := fmt.Sprint("spec.config.key", i)
		wantAt(t, view, path, fmt.Sprint("round", rounds-1))
		wantEqual(t, "owners of "+path, ownersOf(t, view, "."+path), fmt.Sprint("client", i))
	}
}

func TestAWriteBetweenTheProjectorsReadAndWriteIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.apply("a", "{}")
	rival := &world{t: t, backingConfig: w.backingConfig, kinds: w.kinds, namespace: w.namespace}
	_, rival.view = rival.startProjector()
	for i := range *overlaps {
		value := fmt.Sprint("v", i)
		intrusion := []struct {
			write       func()
			path, owner string
		}{
			{func() { rival.apply("b", "spec: {storageClass: "+value+"}") }, "spec.storageClass", "b"},
			{func() { w.edit("spec: {values: {config: {direct: " + value + "}}}") }, "spec.config.direct", owners.EditManager},
			{func() { w.edit("status: {lastAttemptedRevision: "+value+"}", "status") }, "status.version", owners.EditManager},
		}[i%3]
		var once sync.Once
		w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodPut {
				once.Do(intrusion.write)
			}
			return next.RoundTrip(r)
		})
		var view *unstructured.Unstructured
		requests, _ := w.during(func() { view = w.apply("a", "spec: {size: "+value+"}") })
		wantEqual(t, "requests", requests, "GET, PUT, GET, PUT")
		for path, owner := range map[string]string{"spec.size": "a", intrusion.path: intrusion.owner} {
			wantAt(t, view, path, value)
			wantEqual(t, "owners of "+path, ownersOf(t, view, "."+path), owner)
		}
	}
}

func TestAnObjectWhoseStatusChangesTwentyTimesASecondIsStillApplied(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.apply("a", "{}")
	ctx, stop := context.WithCancel(t.Context())
	var changes atomic.Int64
	var controller sync.WaitGroup
	defer controller.Wait()
	defer stop()
	controller.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if _, err := w.merge(w.backing, "redis-db", fmt.Sprintf("status: {lastAttemptedRevision: r%d}", changes.Add(1)), "status"); err != nil {
				t.Error(err)
			}
		}
	})
	for i := 0; changes.Load() < 20; i++ {
		wantAt(t, w.apply("a", fmt.Sprintf("spec: {replicas: %d}", i)), "spec.replicas", strconv.Itoa(i))
	}
}

// contested are the fields that writers fight over. Each write has a value of its own, so a field has one owner.
var contested = []struct {
	path, manifest, edit string
	subresource          []string
}{
	{"spec.size", "spec: {size: %s}", "spec: {values: {size: %s}}", nil},
	{"spec.storageClass", "spec: {storageClass: %s}", "spec: {values: {storageClass: %s}}", nil},
	{"status.version", "status: {version: %s}", "status: {lastAttemptedRevision: %s}", []string{"status"}},
	{"status.chart", "status: {chart: %s}", "status: {helmChart: %s}", []string{"status"}},
}

type ownedValue struct{ value, owner string }

type fieldStates [4]ownedValue

type operation struct {
	verb  string // get, apply, force or edit
	field int
	ownedValue
}

type outcome struct {
	seen     *fieldStates // nil for an edit, which does not go through the view
	conflict string
}

// objectModel is the object as one register: owners and values of all fields change at one instant.
var objectModel = porcupine.Model{
	Init: func() any { return fieldStates{} },
	Step: func(state, input, output any) (bool, any) {
		fields, op, out := state.(fieldStates), input.(operation), output.(outcome)
		if owner := fields[op.field].owner; op.verb == "apply" && owner != "" && owner != op.owner {
			return strings.Contains(out.conflict, strconv.Quote(owner)), fields
		}
		if op.verb != "get" {
			fields[op.field] = op.ownedValue
		}
		return out.conflict == "" && (out.seen == nil || *out.seen == fields), fields
	},
}

func (w *world) perform(view dynamic.ResourceInterface, op operation) outcome {
	f := contested[op.field]
	var object *unstructured.Unstructured
	var err error
	switch op.verb {
	case "get":
		object, err = view.Get(w.t.Context(), "db", metav1.GetOptions{})
	case "edit":
		_, err = w.merge(w.backing, "redis-db", fmt.Sprintf(f.edit, op.value), f.subresource...)
	default:
		options := metav1.ApplyOptions{FieldManager: op.owner, Force: op.verb == "force"}
		object, err = view.Apply(w.t.Context(), "db", w.manifest(fmt.Sprintf(f.manifest, op.value)), options, f.subresource...)
	}
	if apierrors.IsConflict(err) {
		return outcome{conflict: err.Error()}
	}
	if err != nil {
		w.t.Error(err)
	}
	if object == nil {
		return outcome{}
	}
	var seen fieldStates
	for i, f := range contested {
		seen[i].value, _, _ = unstructured.NestedString(object.Object, strings.Split(f.path, ".")...)
		seen[i].owner = ownersOf(w.t, object, "."+f.path)
	}
	return outcome{seen: &seen}
}

func TestHistoriesOfSeveralWritersAreLinearizable(t *testing.T) {
	t.Parallel()
	const clients, steps = 6, 12
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWritableWorld(t)
			// With no owner at all, a server does not track updates.
			w.apply("creator", "spec: {replicas: 1}")
			projectors := w.twoProjectors()
			var clock atomic.Int64
			recorded := make([][]porcupine.Operation, clients)
			var group sync.WaitGroup
			for client := range clients {
				group.Go(func() {
					random := rand.New(rand.NewPCG(uint64(seed), uint64(client)))
					for step := range steps {
						op := operation{verb: []string{"get", "apply", "apply", "force", "force", "edit"}[random.IntN(6)], field: random.IntN(len(contested))}
						op.ownedValue = ownedValue{value: fmt.Sprintf("c%ds%d", client, step), owner: fmt.Sprintf("c%df%d", client, op.field)}
						if op.verb == "edit" {
							op.owner = owners.EditManager
						}
						call := clock.Add(1)
						out := w.perform(projectors[client%2], op)
						recorded[client] = append(recorded[client], porcupine.Operation{ClientId: client, Input: op, Call: call, Output: out, Return: clock.Add(1)})
					}
				})
			}
			group.Wait()
			history := slices.Concat(recorded...)
			if porcupine.CheckOperations(objectModel, history) {
				return
			}
			slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
			for _, op := range history {
				t.Logf("%d-%d %v: %v %s", op.Call, op.Return, op.Input, op.Output.(outcome).seen, op.Output.(outcome).conflict)
			}
			t.Error("the history is not linearizable")
		})
	}
}
