package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
)

func TestByDefaultEachEditIsReportedOnceAndNothingIsWritten(t *testing.T) {
	s := newSite(t)
	s.allowWrites()
	app, clean, shrunk := s.deploy("app"), s.deploy("clean"), s.deploy("shrunk")
	var requests lab.Requests
	first := s.startBehind(func(x *testproxy.Exchange) { requests.Add(x.Request) })
	s.Patch(person, app, `{data: {debug: "on"}}`)
	s.awaitEvent(`DriftDetected app: "kubectl-edit" added .data.debug: "on"`)
	s.Patch(person, app, `{data: {tier: lead}}`)
	s.awaitEvent(`DriftDetected app: "kubectl-edit" edited .data.tier: "lead"`)

	time.Sleep(2 * time.Second) // A removal in the second of a deploy cannot be told from it.
	s.Apply(flux, s.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: clean, %s}, data: {region: us}}`, fluxLabels))
	s.Patch("an-operator", clean, `{metadata: {annotations: {seen: "yes"}}}`)
	s.Patch(person, shrunk, `{data: {tier: null}}`)
	s.awaitEvent("DriftDetected shrunk: Somebody removed .data.tier")
	first.awaitMetric(`fieldwarden_drifted_objects{kind="ConfigMap",namespace="$NS"} 2`)
	s.Apply(flux, shrunk)
	first.awaitMetric(`fieldwarden_drifted_objects{kind="ConfigMap",namespace="$NS"} 1`)
	first.kill()
	for _, request := range requests.Take() {
		if strings.HasPrefix(request, "PATCH") || strings.Contains(request, "clean") {
			t.Errorf("it sent %s", request)
		}
	}

	second := s.start()
	second.awaitMetric(`fieldwarden_drifted_objects{kind="ConfigMap",namespace="$NS"} 1`)
	s.Patch(person, app, `{data: {late: "1"}}`)
	s.awaitEvent(".data.late")
	s.wantEvents(4)
	s.wantValue(app, "debug", "on")
}

func TestWedgesFightsAndNewOwnersAreReported(t *testing.T) {
	s := newSite(t)
	p := s.start()
	fought := s.deploy("fought")
	for range 3 {
		s.Patch("tuner", fought, `{data: {tier: lead}}`)
		s.Apply(flux, fought)
	}
	s.awaitEvent(`FieldFight fought: "kustomize-controller" and "tuner" keep taking .data.tier`)

	moved := s.deploy("moved")
	moved.SetLabels(map[string]string{"kustomize.toolkit.fluxcd.io/name": "other", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"})
	s.Apply(flux, moved)
	s.awaitEvent("OwnerChanged moved", "flux-system/shop", "flux-system/other")

	const service = `{apiVersion: v1, kind: Service, metadata: {name: web, %s}, spec: {ports: [{name: http, port: 80}]}}`
	s.Create("old-pipeline", s.Parsef(service, "labels: {}"))
	s.Apply(flux, s.Parsef(service, fluxLabels))
	s.awaitEvent("ApplyWedged web", "fieldwarden transfer service/web")
	p.awaitMetric(`fieldwarden_wedged_objects{kind="Service",namespace="$NS"} 1`)
	s.wantEvents(3)
}

func TestCRDsAreFollowedAndAFailingKindStopsNoOther(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	p := s.startBehind(func(x *testproxy.Exchange) {
		switch x.URL.Path {
		case "/api/v1/secrets":
			x.Fail(http.StatusForbidden)
		case "/apis/apps/v1/deployments":
			x.Fail(http.StatusInternalServerError)
		}
	})
	p.awaitMetric(`fieldwarden_watched_kinds{state="forbidden"} 1`)
	crd := s.Parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.test},
		spec: {group: $NS.test, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true,
		storage: true, schema: {openAPIV3Schema: {type: object, properties: {data: {type: object, additionalProperties: {type: string}}}}}}]}}`)
	s.InstallCRD(crd)
	widget := s.Parsef(`{apiVersion: $NS.test/v1, kind: Widget, metadata: {name: one, %s}, data: {a: b}}`, fluxLabels)
	s.Apply(flux, widget)
	p.awaitMetric("fieldwarden_watched_objects 2") // with the RoleBinding
	s.Patch(person, widget, `{data: {debug: "on"}}`)
	s.awaitEvent("DriftReverted one")
	s.Delete(crd)
	p.awaitMetric("fieldwarden_watched_objects 1")
	s.Eventually("the CRD is gone", func() bool { return s.Get(crd) == nil })
	s.awaitRevertOfAnother("after")
	p.awaitMetric(`fieldwarden_watched_kinds{state="failing"} 1`)
}

func TestANamespaceMovesIntoAndOutOfAShare(t *testing.T) {
	s := newSite(t)
	s.Patch(person, s.deploy("app"), `{data: {debug: "on"}}`)
	p := s.start("--namespace-selector", "shard="+s.Namespace)
	p.awaitMetric("fieldwarden_watched_objects 0")
	s.wantEvents(0)
	s.label(`{shard: $NS}`)
	s.awaitEvent("DriftDetected app")
	s.label(`{shard: other}`)
	p.awaitMetric("fieldwarden_watched_objects 0")
}
