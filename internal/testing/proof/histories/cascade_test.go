package histories

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/plan"
)

// These histories are of several objects: the members of our set, those of a second set,
// and an operator's. ConfigMaps and claims own each other at random, and the real garbage
// collector decides what a delete takes along.
func TestNothingDisappearsThatThePlanDidNotList(t *testing.T) {
	server := testserver.Start(t, testserver.Options{ControllerManager: true})
	client := lab.Must(fieldwarden.New(server.Config(), flags{}.options()))(t)
	var counts tally
	played := *cascades
	t.Run("seed", func(t *testing.T) {
		for seed := *from; seed < *from+played; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				f := &family{Lab: lab.On(t, server), client: client, dice: rand.New(rand.NewPCG(uint64(seed), 0)), tally: &counts}
				f.settleIn()
				for f.run(); len(f.ours) > 0 && f.chance(25); {
					f.run()
				}
			})
		}
	})
	t.Logf("%d histories from seed %d: %v", played, *from, counts.counts)
	for _, what := range []string{"deleted", "collected", "kept: delete-data", "kept: dependents"} {
		if counts.counts[what]*20 < played && !t.Failed() {
			t.Errorf("%q happened %d times in %d histories, which is too seldom to prove much", what, counts.counts[what], played)
		}
	}
}

// A family is the objects of one history. A name that starts with "claim" is a claim's.
type family struct {
	*lab.Lab
	client *fieldwarden.Client
	dice   *rand.Rand
	tally  *tally
	// ours are the names in our manifests, with the revision of each, and theirs the second set's.
	ours   map[string]int
	theirs []string
	log    []string
}

func (f *family) chance(percent int) bool { return f.dice.IntN(100) < percent }

func (f *family) manifest(name string, revision int) *lab.Object {
	if strings.HasPrefix(name, "claim") {
		return f.Parsef(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name)
	}
	return f.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, immutable: true, data: {revision: "%d"}}`, name, revision)
}

func (f *family) manifests(revisions map[string]int) (objects []runtime.Object) {
	for _, name := range slices.Sorted(maps.Keys(revisions)) {
		objects = append(objects, f.manifest(name, revisions[name]))
	}
	return objects
}

func (f *family) with(options fieldwarden.Options) *fieldwarden.Client {
	options.Namespace, options.RecreateDir = f.Namespace, f.TempDir()
	return lab.Must(f.client.With(options))(f)
}

func (f *family) names(prefix string, n, claims int) map[string]int {
	names := map[string]int{}
	for i := range n {
		kind := "map"
		if f.chance(claims) {
			kind = "claim"
		}
		names[fmt.Sprintf("%s-%s-%d", kind, prefix, i)] = 0
	}
	return names
}

// settleIn creates the objects, and gives most of them one or two owners.
func (f *family) settleIn() {
	f.ours = f.names("ours", 2+f.dice.IntN(3), 10)
	theirs := f.names("theirs", 1, 20)
	f.theirs = slices.Collect(maps.Keys(theirs))
	lab.Must(f.with(fieldwarden.Options{FieldManager: us, Set: "ours"}).Apply(f.Context(), f.manifests(f.ours)...))(f)
	lab.Must(f.with(fieldwarden.Options{FieldManager: "team-b", Set: "theirs"}).Apply(f.Context(), f.manifests(theirs)...))(f)
	live := f.live()
	// An owner comes earlier in the order, so there are chains of any length and no cycles.
	order := slices.Sorted(maps.Keys(f.ours))
	rest := append(slices.Sorted(maps.Keys(f.names("operator", 2+f.dice.IntN(4), 30))), f.theirs...)
	f.dice.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	order = append(order, rest...)
	for i, name := range order {
		var owners []metav1.OwnerReference
		if i > 0 && (live[name] == nil || f.chance(25)) {
			for _, n := range f.dice.Perm(i)[:min(i, 1+f.dice.IntN(4)/3)] {
				owner := live[order[n]]
				owners = append(owners, metav1.OwnerReference{APIVersion: "v1", Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()})
				f.log = append(f.log, order[n]+" owns "+name)
			}
		}
		if live[name] == nil {
			created := f.manifest(name, 0)
			created.SetOwnerReferences(owners)
			live[name] = f.Create("operator", created)
		} else if owners != nil {
			f.Patch("operator", live[name], text(object{"metadata": object{"ownerReferences": owners}}))
		}
	}
}

// live returns the objects that exist and are not being deleted, by name.
func (f *family) live() map[string]*lab.Object {
	objects := map[string]*lab.Object{}
	for _, sample := range []string{"map", "claim"} {
		for _, item := range lab.Must(f.Resource(f.manifest(sample, 0)).List(f.Context(), metav1.ListOptions{}))(f).Items {
			if item.GetDeletionTimestamp() == nil && strings.HasPrefix(item.GetName(), sample) {
				objects[item.GetName()] = &item
			}
		}
	}
	return objects
}

// collected waits until the garbage collector has nothing left to do.
func (f *family) collected() (objects map[string]*lab.Object) {
	f.Eventually("the garbage is collected", func() bool {
		objects = f.live()
		exists := map[types.UID]bool{}
		for _, o := range objects {
			exists[o.GetUID()] = true
		}
		for _, o := range objects {
			if slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return !exists[owner.UID] }) {
				return false
			}
		}
		return true
	})
	return objects
}

// run makes one diff and the same run, which prunes, recreates or deletes.
func (f *family) run() {
	options := fieldwarden.Options{FieldManager: us, Set: "ours", DeleteData: f.chance(40)}
	wanted, dropped := map[string]int{}, map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(f.ours)) {
		switch revision := f.ours[name]; {
		case f.chance(50):
			dropped[name] = revision
		case f.chance(25):
			wanted[name] = revision + 1
		default:
			wanted[name] = revision
		}
	}
	var do func(dryRun bool) (*plan.Plan, error)
	command := "apply --prune --recreate"
	switch roll := f.dice.IntN(10); {
	case roll == 0:
		command, wanted = "delete --set", nil
		do = func(dryRun bool) (*plan.Plan, error) {
			return f.with(options).DeleteSet(f.Context(), fieldwarden.DeleteOptions{DryRun: dryRun})
		}
	case roll < 3 && len(dropped) > 0:
		command = "delete -f"
		for name := range wanted {
			wanted[name] = f.ours[name]
		}
		do = func(dryRun bool) (*plan.Plan, error) {
			return f.with(options).Delete(f.Context(), fieldwarden.DeleteOptions{DryRun: dryRun}, f.manifests(dropped)...)
		}
	default:
		options.Prune, options.AllowEmpty, options.Recreate = true, true, true
		do = func(dryRun bool) (*plan.Plan, error) {
			if dryRun {
				return f.with(options).Plan(f.Context(), f.manifests(wanted)...)
			}
			return f.with(options).Apply(f.Context(), f.manifests(wanted)...)
		}
	}
	f.log = append(f.log, fmt.Sprintf("%s, wanting %v, with DeleteData %t", command, wanted, options.DeleteData))

	before := f.live()
	shown, planErr := do(true)
	_, err := do(false)
	if (err == nil) != (planErr == nil) || err != nil && !strings.Contains(err.Error(), "it is not recreated") {
		f.broke("the diff gave %v, and the run %v", planErr, err)
	}
	if err != nil {
		f.tally.add("recreate declined")
		shown = &plan.Plan{}
	} else {
		f.ours = wanted
	}
	f.judge(before, f.collected(), shown, wanted, options.DeleteData)
}

func (f *family) judge(before, after map[string]*lab.Object, shown *plan.Plan, wanted map[string]int, deleteData bool) {
	listed, named := map[string]string{}, map[string]bool{}
	for _, step := range shown.Steps {
		switch step.Action {
		case plan.Delete:
			listed[step.Object.Name], named[step.Object.Name] = "deleted", true
		case plan.Recreate:
			listed[step.Object.Name] = "recreated"
		case plan.Keep:
			f.tally.add("kept: " + step.Reasons[0].Rule)
		}
		if step.Dependents != nil {
			for _, ref := range step.Dependents.Objects {
				listed[ref.Name] = "collected"
			}
			for _, ref := range step.Dependents.Data {
				named[ref.Name] = true
			}
		}
	}
	for name, old := range before {
		_, isWanted := wanted[name]
		switch gone := after[name] == nil || after[name].GetUID() != old.GetUID(); {
		case gone && listed[name] == "":
			f.broke("%s disappeared, and the plan did not list it", name)
		case !gone && listed[name] != "":
			f.broke("the plan listed %s as %s, and it is still there", name, listed[name])
		case !gone:
		case strings.HasPrefix(name, "claim") && (!deleteData || !named[name]):
			f.broke("%s disappeared without DeleteData, or was not named as data", name)
		case slices.Contains(f.theirs, name) || isWanted && (listed[name] != "recreated" || after[name] == nil):
			f.broke("%s is in the manifests or in another set, and was lost", name)
		default:
			f.tally.add(listed[name])
		}
	}
}

func (f *family) broke(format string, args ...any) {
	f.Helper()
	f.Fatalf("promise 7: %s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(f.log, "\n"))
}
