package scenarios

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (w *world) member(name, value string) *unstructured.Unstructured {
	return w.parse(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {k: %s}}", name, value))
}

// intercepted returns a Client whose first real write with a method goes to handle.
func (w *world) intercepted(options fieldwarden.Options, method string, handle func(*testproxy.Exchange)) *fieldwarden.Client {
	var once sync.Once
	proxy := w.Proxy(func(x *testproxy.Exchange) {
		if x.Method == method && x.Stores() {
			once.Do(func() { handle(x) })
		}
	})
	client, err := fieldwarden.New(proxy.Config(), w.options(options))
	w.Must(err)
	return client
}

func TestASetHasTheStandardID(t *testing.T) {
	set, err := applyset.Parse("my-set", "test")
	if want := "applyset-0eFHV8ySqp7XoShsGvyWFQD3s96yqwHmzc4e0HR1dsY-v1"; err != nil || set.ID() != want {
		t.Errorf("the id is %s (%v), want %s", set.ID(), err, want)
	}
}

func TestAPruneWithNothingToDoCostsOneGetAndOneListAKind(t *testing.T) {
	w := newWorld(t)
	var objects []runtime.Object
	for i := range 20 {
		objects = append(objects, w.member(fmt.Sprint("m", i), "v"))
	}
	client := w.client(fieldwarden.Options{Set: "app", Prune: true})
	w.apply(client, objects...)
	w.requests.Take()
	w.apply(client, objects...)
	requests := w.requests.Take()
	if len(requests) != 3 || slices.ContainsFunc(requests, func(request string) bool { return !strings.HasPrefix(request, "GET") }) {
		t.Errorf("want a list of the objects, the parent and a list of the members; got %q", requests)
	}
}

func TestAMemberThatIsAdoptedJustBeforeItsDeleteIsSpared(t *testing.T) {
	w := newWorld(t)
	stay, leave := w.member("stay", "v"), w.member("leave", "v")
	options := fieldwarden.Options{Set: "app", Prune: true}
	w.apply(w.client(options), stay, leave)
	other := w.client(fieldwarden.Options{FieldManager: "other", Adopt: true})
	result := w.apply(w.intercepted(options, http.MethodDelete, func(*testproxy.Exchange) { w.apply(other, leave) }), stay)
	if step := result.Steps[1]; step.Action != plan.Keep || step.Outcome != plan.NotWritten || w.Get(leave) == nil {
		t.Errorf("the adopted member was not spared: %s", show(step))
	}
}

func TestAPruneFindsMembersInOtherNamespacesWithoutClusterWideRights(t *testing.T) {
	w := newWorld(t)
	second := worldOn(t, w.Server)
	for _, namespace := range []*world{w, second} {
		namespace.Apply("admin", namespace.parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role,
			rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, create, patch, delete]},
				{apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}]}`))
		namespace.Apply("admin", namespace.parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: app}, subjects: [{kind: User, name: limited}]}`))
	}
	client, err := fieldwarden.New(w.Server.LimitedConfig(), w.options(fieldwarden.Options{Set: "app", Prune: true}))
	w.Must(err)
	stay, leave := w.member("same-name", "v"), w.member("same-name", "v")
	leave.SetNamespace(second.Namespace)
	w.Eventually("the roles are in force", func() bool {
		_, err := client.Apply(t.Context(), stay, leave)
		return err == nil
	})
	w.apply(client, stay)
	parent := w.Get(w.parse("{apiVersion: v1, kind: Secret}"))
	if left := parent.GetAnnotations()["applyset.kubernetes.io/additional-namespaces"]; w.Get(leave) != nil || w.Get(stay) == nil || left != "" {
		t.Errorf("the wrong member was pruned, or the parent still lists %q", left)
	}
}

func TestTheBackupHoldsAnObjectBeforeItsWriteIsSent(t *testing.T) {
	w := newWorld(t)
	w.apply(w.client(fieldwarden.Options{}), w.member("app", "old-value"))
	file := filepath.Join(t.TempDir(), "backup")
	var onDisk []byte
	client := w.intercepted(fieldwarden.Options{Backup: file}, http.MethodPatch, func(*testproxy.Exchange) { onDisk, _ = os.ReadFile(file) })
	w.apply(client, w.member("app", "new-value"))
	if !strings.Contains(string(onDisk), "old-value") {
		t.Errorf("when the write was sent, the backup held %q", onDisk)
	}
}

func TestARestoreBringsBackTheStateThatOurWriteReplaced(t *testing.T) {
	hotfix := func(w *world, value string) {
		w.Patch("kubectl-edit", w.member("app", "v"), "{data: {k: "+value+"}}")
	}
	for want, disturb := range map[string]func(*world, *testproxy.Exchange){
		"edited-meanwhile": func(w *world, _ *testproxy.Exchange) { hotfix(w, "edited-meanwhile") },
		"hotfix":           func(_ *world, x *testproxy.Exchange) { x.Send(); x.Fail(http.StatusBadGateway) },
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			manifest, client := w.member("app", "v"), w.client(fieldwarden.Options{})
			w.apply(client, manifest)
			hotfix(w, "hotfix")
			file := filepath.Join(t.TempDir(), "backup")
			options := fieldwarden.Options{Backup: file, Revert: fieldwarden.RevertManual}
			w.apply(w.intercepted(options, http.MethodPatch, func(x *testproxy.Exchange) { disturb(w, x) }), manifest)
			_, err := client.Restore(t.Context(), fieldwarden.RestoreOptions{}, file)
			w.Must(err)
			if live := w.Get(manifest); valuesAt(live, ".data.k") != show(want) || !strings.Contains(managersOf(live), "kubectl-edit:Update") {
				t.Errorf("the restore gave %s", show(live))
			}
		})
	}
}

func TestARestoreDoesNotUndoAWriteMadeJustBeforeItsOwn(t *testing.T) {
	w := newWorld(t)
	file := filepath.Join(t.TempDir(), "backup")
	manifest := w.member("app", "new")
	w.apply(w.client(fieldwarden.Options{}), w.member("app", "old"))
	w.apply(w.client(fieldwarden.Options{Backup: file}), manifest)
	client := w.intercepted(fieldwarden.Options{}, http.MethodPatch, func(*testproxy.Exchange) {
		w.Patch("kubectl-edit", manifest, "{data: {k: theirs}}")
	})
	_, err := client.Restore(t.Context(), fieldwarden.RestoreOptions{}, file)
	if refused, ok := errors.AsType[*fieldwarden.RefusedError](err); !ok || refused.Reason != plan.Changed || valuesAt(w.Get(manifest), ".data.k") != `"theirs"` {
		t.Errorf("the restore gave %v, and left %s", err, show(w.Get(manifest)))
	}
}
