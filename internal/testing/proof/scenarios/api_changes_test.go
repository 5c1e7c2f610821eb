package scenarios

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

// gizmos installs a CRD with the versions v1 and v2. Extra goes into v2, and spec into both schemas.
func gizmos(l *lab.Lab, servesV1 bool, extra, spec string) {
	schema := `schema: {openAPIV3Schema: {type: object, properties: {
		status: {type: object, x-kubernetes-preserve-unknown-fields: true},
		spec: {type: object, properties: {size: {type: string}, ` + spec + `}}}}}`
	l.InstallCRD(l.Parsef(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gizmos.$NS.example.com},
		spec: {group: $NS.example.com, scope: Namespaced, names: {plural: gizmos, kind: Gizmo}, versions: [
			{name: v1, served: %v, storage: false, %s}, {name: v2, served: true, storage: true, %s, %s}]}}`, servesV1, schema, schema, extra))
}

func gizmo(l *lab.Lab, version, rest string) *lab.Object {
	return l.Parsef(`{apiVersion: $NS.example.com/%s, kind: Gizmo, metadata: {name: g}, %s}`, version, rest)
}

func TestAKeptClientNoticesThatAVersionHasGoneAndComeBack(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	gizmos(l, true, "", "")
	client := lab.Must(fieldwarden.New(l.Config(), fieldwarden.Options{FieldManager: "us", Namespace: l.Namespace}))(t)
	old, current := gizmo(l, "v1", "spec: {size: s}"), gizmo(l, "v2", "spec: {size: s}")
	lab.Must(client.Apply(t.Context(), old))(t)
	l.Apply("other", gizmo(l, "v1", "spec: {size: s}"))
	lab.Must(client.Apply(t.Context(), current))(t)
	deleter := lab.Must(fieldwarden.New(l.Config(), fieldwarden.Options{FieldManager: "us", Namespace: l.Namespace}))(t)
	lab.Must(deleter.Plan(t.Context(), old))(t)

	gizmos(l, false, "", "")
	l.Eventually("v1 is gone", func() bool { return l.Get(old) == nil })
	result := lab.Must(client.Apply(t.Context(), current))(t)
	if reasons := result.Steps[0].Reasons; len(reasons) != 1 || reasons[0].Rule != "repair/unserved-version" {
		t.Errorf("the entry of v1 is not relabelled: %+v", result.Steps[0])
	}
	_, err := deleter.Delete(t.Context(), fieldwarden.DeleteOptions{}, old)
	if failed, ok := errors.AsType[*fieldwarden.FailedError](err); !ok || !strings.Contains(failed.Message, "that kind is served as") {
		t.Errorf("a delete by the removed version gives %v", err)
	}

	gizmos(l, true, "", "")
	lab.Must(deleter.Apply(t.Context(), old))(t)
}

func TestAKeptClientNoticesThatStatusIsNoSubresourceAnyMore(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	gizmos(l, true, "subresources: {status: {}}", "")
	client := lab.Must(fieldwarden.New(l.Config(), fieldwarden.Options{FieldManager: "us", Namespace: l.Namespace}))(t)
	manifest := gizmo(l, "v2", "spec: {size: s}, status: {phase: up}")
	lab.Must(client.Apply(t.Context(), manifest))(t)

	gizmos(l, true, "", "")
	l.Eventually("the status is applied", func() bool {
		lab.Must(client.Apply(t.Context(), manifest))(t)
		phase, _, _ := unstructured.NestedString(l.Get(manifest).Object, "status", "phase")
		return phase == "up"
	})
}

// The server publishes a schema a moment after it serves it. Here the index of schemas
// stays behind for a number of requests.
func TestASchemaThatIsNotPublishedYetIsWaitedFor(t *testing.T) {
	t.Parallel()
	for name, isNew := range map[string]bool{"a new CRD": true, "a changed CRD": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			var behind atomic.Int32
			var oldIndex atomic.Pointer[[]byte]
			config := lab.Intercept(l.Config(), func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
				response, err := next.RoundTrip(request)
				if err != nil || request.URL.Path != "/openapi/v3" {
					return response, err
				}
				index, err := io.ReadAll(response.Body)
				if behind.Add(-1) >= 0 {
					index = *oldIndex.Load()
				}
				oldIndex.Store(&index)
				response.Body = io.NopCloser(bytes.NewReader(index))
				return response, err
			})
			options := fieldwarden.Options{FieldManager: "us", Namespace: l.Namespace, TakeOver: []string{"other"}}
			client := lab.Must(fieldwarden.New(config, options))(t)
			first := l.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {a: b}}`)
			if !isNew {
				gizmos(l, true, "", "")
				first = gizmo(l, "v2", "spec: {size: s}")
			}
			l.Apply("other", first)
			lab.Must(client.Plan(t.Context(), first))(t)

			behind.Store(5)
			gizmos(l, true, "", "color: {type: string}")
			l.Apply("other", gizmo(l, "v2", "spec: {size: s, color: red}"))
			result, err := client.Apply(t.Context(), gizmo(l, "v2", "spec: {color: blue}"))
			if err != nil || result.Steps[0].Action != plan.Rewrite {
				t.Errorf("the take-over gives %+v, %v", result.Steps, err)
			}
		})
	}
}
