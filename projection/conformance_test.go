package projection_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection"
)

const boxCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boxes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Box, plural: boxes}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// The suite's own kind gets every scenario: those of status, scale and schemas too.
func TestTheConformanceSuitePassesOnAProjectedKind(t *testing.T) {
	t.Parallel()
	boxes := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "boxes"}
	lab.New(t).InstallCRD(lab.Parse(t, boxCRD))
	mapping := lab.Must(variant(t,
		"  - {view: .status.observedGeneration, backing: .status.observedGeneration}\n", "",
		"  - {view: .status.conditions, backing: .status.conditions}\n  - {view: .status.chart, backing: .status.helmChart}\n", "",
		"{view: .status.version, backing: .status.lastAttemptedRevision}", "{view: .status, backing: .status.inner}"))(t)[0].Mapping
	w := newWorld(t, projection.Kind{
		View:    conformance.CRD().Spec,
		Backing: projection.Backing{Resource: boxes, Kind: "Box", NamePrefix: "widget-", Labels: map[string]string{"holds": "widget"}},
		Mapping: mapping, WritableStatus: true,
	})
	conformance.Run(t, w.config, conformance.Preinstalled(), conformance.ForKind(conformance.Widget()), conformance.InNamespace(w.namespace))
}

const undeletablePolicy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [helm.toolkit.fluxcd.io], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}]},
  validations: [{expression: "!has(oldObject.spec.values) || !has(oldObject.spec.values.size) || oldObject.spec.values.size != 'protected'"}]}}`

// The real server runs the same scenarios on the backing kind, which shows that they ask for the right thing.
func TestAViewDeletesAsItsBackingResourceDoes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.Create("test", l.Parse(undeletablePolicy))
	l.Create("test", l.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS},
  spec: {policyName: $NS, validationActions: [Deny]}}`))
	probe := newWorld(t)
	probe.apply("a", "spec: {size: protected}")
	l.Eventually("the policy is in force", func() bool { return probe.view.Delete(t.Context(), "db", metav1.DeleteOptions{DryRun: dryRun}) != nil })
	others := conformance.Skip("apply", "ownership", "managedFields", "resourceVersion", "patch", "generation")
	// Other tests run these on a real server, and on a view with the default settings.
	testedElsewhere := conformance.Skip("dry run", "delete", "list and watch")

	t.Run("the backing resource", func(t *testing.T) {
		conformance.Run(t, l.Config(), others, testedElsewhere, conformance.InNamespace(l.Namespace), conformance.ForKind(conformance.Kind{
			GroupVersionKind: releases.GroupVersion().WithKind("HelmRelease"), Resource: releases.Resource,
			Base:        l.Parse("spec: {interval: 1m}").Object,
			Field:       conformance.Field{Path: ".spec.releaseName", Values: [3]any{"a", "b", "c"}},
			Undeletable: l.Parse("spec: {values: {size: protected}}").Object,
		}))
	})
	for name, backing := range map[string]string{"by default": "", "with sameUID and keyPrefix": "    sameUID: true\n    keyPrefix: example.com-\n"} {
		t.Run(name, func(t *testing.T) {
			w, kind := newWorld(t, lab.Must(variant(t, "    namePrefix:", backing+"    namePrefix:"))(t)...), redisKind()
			kind.Undeletable = l.Parse("spec: {size: protected}").Object
			options := []conformance.Option{others, conformance.ForKind(kind), conformance.InNamespace(w.namespace)}
			if backing == "" {
				options = append(options, testedElsewhere)
			}
			conformance.Run(t, w.config, options...)
		})
	}
}
