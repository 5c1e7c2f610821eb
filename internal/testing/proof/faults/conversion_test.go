package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/plan"
)

// renamed holds the fields of a Widget's spec in v1, and their names in v2. The
// field "label" keeps its name.
var renamed = map[string]string{"size": "count", "colour": "shade"}

func convert(widget *object, apiVersion string) {
	spec, _ := widget.Object["spec"].(map[string]any)
	for from, to := range renamed {
		if strings.HasSuffix(apiVersion, "/v1") {
			from, to = to, from
		}
		if v, ok := spec[from]; ok {
			spec[to] = v
			delete(spec, from)
		}
	}
	widget.SetAPIVersion(apiVersion)
}

// convertible installs the Widget in two versions. Its webhook fails while broken is set.
func (w *world) convertible(broken *atomic.Bool) {
	w.apply(fieldwarden.Options{}, w.convertibleCRD(broken), w.widget("first", "v1", "size: 1"), w.widget("second", "v2", "count: 1"))
}

func (w *world) convertibleCRD(broken *atomic.Bool) *object {
	address := serve(w, func(review *apiextensionsv1.ConversionReview) {
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		if broken.Load() {
			review.Response.Result = metav1.Status{Status: metav1.StatusFailure, Message: "out of order"}
		}
		for _, raw := range review.Request.Objects {
			widget := &object{}
			w.Check(json.Unmarshal(raw.Raw, widget))
			convert(widget, review.Request.DesiredAPIVersion)
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: widget})
		}
	})
	const version = `{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
  properties: {%s: {type: integer}, %s: {type: string}, label: {type: string}}}}}}}`
	crd := w.crd(fmt.Sprintf(version, "v1", false, "size", "colour") + "," + fmt.Sprintf(version, "v2", true, "count", "shade"))
	crd.Object["spec"].(map[string]any)["conversion"] = w.Parsef(
		`{kind: Conversion, it: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: %s}}}`, address).Object["it"]
	return crd
}

func (w *world) widget(name, version, spec string) *object {
	return w.Parsef(`{apiVersion: $NS.test/%s, kind: Widget, metadata: {name: %s, namespace: $NS}, spec: {%s}}`, version, name, spec)
}

// Others write in v1, and we apply in v2, where their fields have other names.
func TestOwnershipHoldsAcrossAConversionWebhook(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var broken atomic.Bool
	w.convertible(&broken)
	type options = fieldwarden.Options
	for i, c := range []struct {
		name string
		// We first apply ours in v1, unless it is empty; then other patches theirs.
		ours, other, theirs string
		options             options
		// want is the spec that applying "count: 2" leaves, or else a refusal.
		want string
	}{
		{"our dropped field goes", "size: 1, colour: red", "", "", options{}, "map[count:2]"},
		{"a controller's field stays", "size: 1", "controller", `"colour":"red"`, options{Revert: fieldwarden.RevertAll}, "map[count:2 shade:red]"},
		{"a conflict is seen", "size: 1", "controller", `"size":5`, options{}, "conflicting"},
		{"a conflict is forced", "size: 1", "controller", `"size":5,"colour":"red"`, options{ForceConflicts: true}, "map[count:2 shade:red]"},
		{"a conflict is seen beside a revert", "size: 1", "controller", `"size":5`, options{Revert: fieldwarden.RevertAll, TakeOver: []string{"labeller"}}, "conflicting"},
		{"a controller's field stays beside a take-over", "size: 1", "controller", `"colour":"red"`, options{TakeOver: []string{"labeller"}}, "map[count:2 shade:red]"},
		{"our dropped field goes beside a take-over", "size: 1, colour: red", "", "", options{TakeOver: []string{"labeller"}}, "map[count:2]"},
		{"a hand edit is reverted", "size: 1", "kubectl-edit", `"size":5,"colour":"red","label":"x"`, options{Revert: fieldwarden.RevertAll}, "map[count:2]"},
		{"a manager is taken over", "", "legacy", `"colour":"red","label":"x"`, options{TakeOver: []string{"legacy"}}, "map[count:2]"},
		{"an ignored field stays", "size: 1, colour: red", "", "", options{Ignore: []string{".spec.shade"}}, "map[count:2 shade:red]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, name := w.in(t), fmt.Sprint("widget-", i)
			old, manifest := w.widget(name, "v1", c.ours), w.widget(name, "v2", "count: 2")
			if c.ours == "" {
				w.Create(c.other, w.widget(name, "v1", "size: 1"))
			} else {
				w.apply(options{}, old)
			}
			if c.other != "" {
				w.Patch(c.other, old, `{"spec":{`+c.theirs+`}}`)
			}
			w.Patch("labeller", manifest, `{"metadata":{"labels":{"a":"b"}}}`)
			before := w.Get(manifest)
			_, err := w.try(w.direct(), c.options, manifest)
			live := w.Get(manifest)
			if refused, ok := errors.AsType[*fieldwarden.RefusedError](err); ok && string(refused.Reason) == c.want && version(live) == version(before) {
				return
			}
			if err != nil || field(live, "spec") != c.want {
				t.Fatalf("the spec is %s, not %s; error: %v", field(live, "spec"), c.want, err)
			}
			if strings.Contains(c.want, "shade") && c.other != "" && fmt.Sprint(owners(live, "colour")) != "["+c.other+"]" {
				t.Errorf("%s has lost its field: %v", c.other, live.GetManagedFields())
			}
			w.atRest(c.options, manifest)
		})
	}

	t.Run("a broken webhook erases no owner", func(t *testing.T) {
		w := w.in(t)
		manifest := w.widget("second", "v2", "count: 2")
		w.Patch("controller", w.widget("second", "v1", ""), `{"spec":{"colour":"red"}}`)
		before := w.Patch("kubectl-edit", manifest, `{"spec":{"label":"x"}}`)
		broken.Store(true)
		result, err := w.try(w.direct(), options{Revert: fieldwarden.RevertAll}, manifest)
		broken.Store(false)
		if err == nil || result.Steps[0].Outcome != plan.NotWritten || version(w.Get(manifest)) != version(before) {
			t.Errorf("the error is %v, and the object %v", err, w.Get(manifest))
		}
	})
}

// From 1.37 on, whose code the fake runs, a server that cannot convert keeps the old entries and accepts the write.
func TestABrokenWebhookHidesNoConflictOnANewerServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var broken atomic.Bool
	fake := fakecluster.Start(t, fakecluster.WithObjects(w.Parse(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)))
	client := w.connect(fake.Config(), "")
	apply := func(options fieldwarden.Options, manifests ...*object) (*plan.Plan, error) {
		as, err := client.With(options)
		w.Must(err)
		return as.Apply(t.Context(), fieldwarden.Objects(manifests)...)
	}
	ours := fieldwarden.Options{FieldManager: us}
	_, err := apply(ours, w.convertibleCRD(&broken), w.widget("w", "v2", "label: a"))
	w.Must(err)
	_, err = apply(fieldwarden.Options{FieldManager: "controller", Share: true}, w.widget("w", "v1", "size: 5"))
	w.Must(err)
	// Removing a label that has no owner takes a rewrite in which no entry loses a field.
	live := w.widget("w", "v2", "")
	w.Must(fake.Client().Get(t.Context(), types.NamespacedName{Namespace: w.Namespace, Name: "w"}, live))
	entries := live.GetManagedFields()
	live.SetLabels(map[string]string{"old": "x"})
	w.Must(fake.Client().Update(t.Context(), live))
	live.SetManagedFields(entries)
	w.Must(fake.Client().Update(t.Context(), live))
	ours.Rules = []fieldwarden.Rule{{Absent: []string{".metadata.labels.old"}}}

	broken.Store(true)
	result, err := apply(ours, w.widget("w", "v2", "label: a, count: 2"))
	if outcome := result.Steps[0].Outcome; err == nil || outcome != plan.NotWritten {
		t.Errorf("the controller's field is %s: %v", outcome, err)
	}
}
