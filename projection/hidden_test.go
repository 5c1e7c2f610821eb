package projection_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// newDefaultsWorld gives the example a default, and an atomic list with a default inside.
func newDefaultsWorld(t *testing.T) *world {
	return newWorld(t, lab.Must(variant(t, "minimum: 0", "default: 2", "            storageClass:\n", `            disks:
              type: array
              items: {type: object, properties: {name: {type: string}, bus: {type: string, default: virtio}}}
            storageClass:
`))(t)...)
}

func TestABadItemOfAKeyedListIsKeptBesideTheGoodOnes(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"{name: 1234}", "{rules: nameless}", "text", "null"} {
		w := newWorld(t)
		w.apply("a", "spec: {users: [{name: a}]}")
		w.apply("b", "spec: {users: [{name: b}]}")
		w.edit("spec: {values: {users: [{name: a}, " + bad + ", {name: b}]}}")
		wantAt(t, w.apply("a", "spec: {users: [{name: a}]}"), "spec.users", "[{name: a}, {name: b}]")
		w.apply("a", "spec: {users: [{name: a, rules: all}]}")
		wantAt(t, w.release(), "spec.values.users", "[{name: a, rules: all}, "+bad+", {name: b}]")
		wantEqual(t, "owners", ownersOf(t, w.get(), `.spec.users[name="b"]`), "b")
		lab.Must(w.merge(w.view, "db", "spec: {users: null}"))(t)
		wantAt(t, w.release(), "spec.values.users", "["+bad+"]")
		w.apply("c", "spec: {users: [{name: c}]}")
		wantAt(t, w.release(), "spec.values.users", "["+bad+", {name: c}]")
	}
}

func TestAWriteKeepsAHiddenValueOrIsRefused(t *testing.T) {
	t.Parallel()
	const refused = ""
	for _, c := range []struct{ stored, patch, want string }{
		{"{replicas: three}", "{size: 1Gi}", "{replicas: three, size: 1Gi}"},
		{"{replicas: null}", "{size: 1Gi}", "{replicas: null, size: 1Gi}"},
		{"{replicas: null}", "{replicas: 4}", "{replicas: 4}"},
		{"{replicas: three}", "{replicas: 4}", refused},
		{"{resources: large}", "{resources: {cpu: 1}}", refused},
		{"[a, list]", "{size: 1Gi}", refused},
		{"{users: nobody}", "{users: [{name: a}]}", refused},
		{"{users: [{name: a, rules: 7}]}", "{users: [{name: a, rules: all}]}", refused},
		{"{disks: [{name: a}, 7]}", "{disks: [{name: b}]}", refused},
		{"{disks: [{name: a, _id: 1}]}", "{disks: [{name: b}, {name: c}]}", refused},
		{"{disks: [{name: a, _id: 1}]}", "{disks: [{name: b}]}", "{replicas: 2, disks: [{name: b, bus: virtio, _id: 1}]}"},
		{"{disks: [{name: a, _id: 1}]}", "{disks: [{name: c}, {name: a}]}",
			"{replicas: 2, disks: [{name: c, bus: virtio}, {name: a, bus: virtio, _id: 1}]}"},
	} {
		t.Run(c.stored+c.patch, func(t *testing.T) {
			w := newDefaultsWorld(t)
			w.createRelease("redis-db", true, c.stored)
			_, err := w.merge(w.view, "db", "spec: "+c.patch)
			if c.want == refused {
				wantStatus(t, err, http.StatusUnprocessableEntity, `"db"`, "spec", "the view")
				c.want = c.stored
			} else if err != nil {
				t.Fatal(err)
			}
			wantAt(t, w.release(), "spec.values", c.want)
		})
	}
}

func TestAFileMayReserveOnlyTheKeysAtTheTop(t *testing.T) {
	t.Parallel()
	w := newWorld(t, lab.Must(variant(t, "    schema:\n", "    reservedKeys: Top\n    schema:\n",
		"            storageClass:\n", "            _cluster: {type: object, default: {}}\n            storageClass:\n"))(t)...)
	w.createRelease("redis-db", true, "{_cluster: {id: 1}, config: {_old: shown}}")
	wantAt(t, w.apply("a", "spec: {config: {_new: set}}"), "spec", "{config: {_old: shown, _new: set}}")
	wantAt(t, w.release(), "spec.values._cluster", "{id: 1}")
	_, err := w.tryApply("a", "spec: {_cluster: {id: 2}}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusUnprocessableEntity, "spec._cluster")
}

func TestAFirstApplyConflictsOnlyOnWhatWasStored(t *testing.T) {
	t.Parallel()
	w := newDefaultsWorld(t)
	w.createRelease("redis-db", true, "{size: 1Gi, disks: [{name: a}]}")
	w.edit("metadata: {labels: {view.fieldwarden.io/team: red}}")
	w.wantConflict("a", "spec: {size: 2Gi}", "before-first-apply", ".spec.size")
	w.wantConflict("a", "spec: {disks: [{name: b}]}", "before-first-apply", ".spec.disks")
	w.wantConflict("a", "metadata: {labels: {team: blue}}", "before-first-apply", ".metadata.labels.team")
	const manifest = "spec: {replicas: 9, disks: [{name: a}]}"
	lab.Must(w.tryApply("a", manifest, metav1.ApplyOptions{DryRun: dryRun}))(t)
	wantEqual(t, "owners before", len(w.get().GetManagedFields()), 0)
	view := w.apply("a", manifest)
	wantEqual(t, "owners of the default", ownersOf(t, view, ".spec.replicas"), "a")
	wantEqual(t, "owners of the stored value", ownersOf(t, view, ".spec.size"), "before-first-apply")

	w.createRelease("redis-empty", true, "{}")
	w.apply("a", "{metadata: {name: empty}, spec: {replicas: 9}}")
}

func TestADefaultThatTheSchemaGainsIsNoEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.apply("a", "spec: {size: 1Gi}")
	w.kinds = lab.Must(variant(t, "minimum: 0", "default: 2"))(t)
	_, w.view = w.startProjector()
	w.edit("spec: {values: {external: true}}")
	w.wantConflict("b", "spec: {external: false}", owners.EditManager, ".spec.external")
	w.apply("b", "spec: {replicas: 9}")
}

// damages are values of a backing object that the view cannot show. All but the items replace what was there.
var damages = []struct {
	key    string
	value  any
	isItem bool
}{
	{"replicas", "three", false}, {"size", int64(7), false}, {"resources", "large", false}, {"config", []any{"a"}, false},
	{"disks", []any{tree.Map{"name": "a"}, "bad"}, false}, {"unknown", true, false}, {"_cluster", tree.Map{"id": "x"}, false},
	{"users", tree.Map{"name": int64(1234)}, true}, {"users", tree.Map{"rules": "nameless"}, true}, {"users", "text", true},
}

// A history mixes damage, its repair, and writes through the view. No write may lose damage or another manager's item.
func TestHistoriesWithDamagedBackingValuesLoseNothing(t *testing.T) {
	t.Parallel()
	specs := []string{"replicas: %d", "size: s%d", "resources: {cpu: %d}", "config: {k: v%d}", "disks: [{name: d%d}]", "storageClass: c%d"}
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newDefaultsWorld(t), rand.New(rand.NewPCG(uint64(seed), 0))
			w.apply("keeper", "spec: {users: [{name: keeper}]}")
			present := map[int]bool{}
			for step := range 30 {
				if random.IntN(3) == 0 {
					w.toggleDamage(present, random.IntN(len(damages)))
					continue
				}
				manager, spec := fmt.Sprint("m", random.IntN(3)), fmt.Sprintf(specs[random.IntN(len(specs))], step)
				before := w.release()
				var err error
				switch random.IntN(4) {
				case 0:
					_, err = w.merge(w.view, "db", "spec: {"+spec+"}")
				case 1:
					_, err = w.merge(w.view, "db", "spec: {replicas: null, size: null, resources: null, config: null, disks: null}")
				default:
					_, err = w.tryApply(manager, "spec: {"+spec+", users: [{name: "+manager+"}]}", metav1.ApplyOptions{Force: true})
				}
				after := w.release()
				if err != nil && (!apierrors.IsInvalid(err) || len(present) == 0 || !reflect.DeepEqual(before, after)) {
					t.Fatalf("step %d: %v", step, err)
				}
				values := tree.Field[tree.Map](after.Object, "spec", "values")
				holds := func(item any) bool {
					return slices.ContainsFunc(tree.Field[[]any](values, "users"), func(other any) bool { return reflect.DeepEqual(item, other) })
				}
				for i := range present {
					if d := damages[i]; !reflect.DeepEqual(values[d.key], d.value) && (!d.isItem || !holds(d.value)) {
						t.Fatalf("step %d lost %v:\nbefore %v\nafter  %v", step, d, before.Object["spec"], values)
					}
				}
				if !holds(tree.Map{"name": "keeper"}) {
					t.Fatalf("step %d lost the keeper's item: %v", step, values)
				}
			}
		})
	}
}

func (w *world) toggleDamage(present map[int]bool, i int) {
	release, d := w.release(), damages[i]
	values := tree.Field[tree.Map](release.Object, "spec", "values")
	items := tree.Field[[]any](values, d.key)
	switch {
	case d.isItem && present[i]:
		values[d.key] = slices.DeleteFunc(items, func(item any) bool { return reflect.DeepEqual(item, d.value) })
	case d.isItem:
		values[d.key] = append(items, d.value)
	case present[i]:
		delete(values, d.key)
	default:
		values[d.key] = d.value
	}
	present[i] = !present[i]
	if !present[i] {
		delete(present, i)
	}
	lab.Must(w.backing.Update(w.t.Context(), release, metav1.UpdateOptions{}))(w.t)
}
