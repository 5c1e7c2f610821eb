package projection_test

import (
	"testing"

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
	boxes := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "boxes"}
	lab.New(t).InstallCRD(lab.Parse(t, boxCRD))
	mapping := lab.Must(variant(t,
		"  - {view: .status.conditions, backing: .status.conditions}\n  - {view: .status.chart, backing: .status.helmChart}\n", "",
		"{view: .status.version, backing: .status.lastAttemptedRevision}", "{view: .status, backing: .status.inner}"))(t)[0].Mapping
	w := newWorld(t, projection.Kind{
		View:    conformance.CRD().Spec,
		Backing: projection.Backing{Resource: boxes, Kind: "Box", NamePrefix: "widget-", Labels: map[string]string{"holds": "widget"}},
		Mapping: mapping,
	})
	conformance.Run(t, w.config, conformance.Preinstalled(), conformance.ForKind(conformance.Widget()), conformance.InNamespace(w.namespace))
}
