package protect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/protect"
)

// A timedKind is a kind, with the content that its owner deploys. In all bodies, $N counts the writes.
type timedKind struct{ name, apiVersion, content string }

var timedKinds = []timedKind{
	{"ConfigMap", "v1", `data: {a: v$N, b: c}`},
	{"Widget", "protect.test/v1", `data: {a: v$N, b: c}`},
	{"Deployment", "apps/v1", `spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
		spec: {containers: [{name: app, image: "web:$N", ports: [{containerPort: 80}], env: [{name: A, value: b}, {name: C, value: d}],
		resources: {requests: {cpu: 100m, memory: 1Gi}}}]}}}`},
}

// A timedWrite is made again and again to an object that Flux has deployed.
type timedWrite struct {
	name, user, manager string
	// patchType is empty for a delete.
	patchType types.PatchType
	// In body, $CONTENT is the kind's content.
	body        string
	subresource []string
	// kinds are those that can have the write. It is empty for all.
	kinds string
	// unmarked leaves Flux's labels out. In the mode deny, refused writes fail.
	unmarked, refused bool
}

const (
	fluxManager = "kustomize-controller"
	fluxLabels  = `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}, `
)

func timedWrites() []timedWrite {
	const robot, person, apply, merge = protecttest.Robot, protecttest.Person, types.ApplyPatchType, types.MergePatchType
	annotation := func(key string) string { return `metadata: {annotations: {` + key + `: v$N}}` }
	return []timedWrite{
		{name: "unprotected", user: robot, manager: fluxManager, patchType: apply, body: "$CONTENT", unmarked: true},
		{name: "owner", user: robot, manager: fluxManager, patchType: apply, body: fluxLabels + "$CONTENT"},
		{name: "control-plane", user: protecttest.ControlPlane, manager: "kube-controller-manager", patchType: merge, body: annotation("seen")},
		{name: "controller", user: robot, manager: "operator", patchType: merge, body: annotation("seen")},
		{name: "status", user: robot, manager: "operator", patchType: merge, subresource: []string{"status"}, kinds: "Widget",
			body: `status: {seen: v$N}`},
		{name: "share", user: person, manager: "monitoring/shared", patchType: apply, body: annotation("scrape")},
		{name: "adoption", user: person, manager: "heir-$N", patchType: apply,
			body: `metadata: {annotations: {fieldwarden.io/owner: heir-$N, fieldwarden.io/applied: "v1:none"}}, $CONTENT`},
		{name: "revert", user: person, manager: "fieldwarden-revert", patchType: merge, body: "$CONTENT"},
		{name: "hold", user: person, manager: "fieldwarden-hold", patchType: merge, body: annotation("fieldwarden.io/hold")},
		{name: "reconcile", user: person, manager: "flux", patchType: merge, body: annotation("reconcile.fluxcd.io/requestedAt")},
		{name: "restart", user: person, manager: "kubectl-rollout", patchType: merge, kinds: "Deployment",
			body: `spec: {template: {` + annotation("kubectl.kubernetes.io/restartedAt") + `}}`},
		{name: "delete", user: robot, body: "metadata: {}"},
		{name: "edit", user: person, manager: "kubectl-edit", patchType: merge, body: "$CONTENT", refused: true},
	}
}

// BenchmarkWrite makes each write in turn on a server with the policy and on one without,
// so that both meet the same load. It reports the median times and their ratio.
func BenchmarkWrite(b *testing.B) {
	plain := lab.On(b, testserver.Start(b, testserver.Options{}))
	protecttest.Prepare(b, plain.Config())
	servers := [2]*lab.Lab{plain, protected(b, deny)}
	for _, write := range timedWrites() {
		timeKinds(b, servers, write)
	}

	// An edit that only gets a warning is judged in full, and then stored as well.
	servers[1] = protected(b, protect.Settings{
		Mode: protect.Warn, Bindings: []protect.Binding{{Manager: fluxManager, Users: []string{"admin", protecttest.Robot}}},
	})
	const person, merge = protecttest.Person, types.MergePatchType
	boundOwner := timedWrites()[1]
	boundOwner.name = "bound-owner"
	for _, write := range []timedWrite{
		boundOwner,
		{name: "bound-revert", user: person, manager: "fieldwarden-revert", patchType: merge, body: `metadata: {labels: {a: v$N}}`},
		{name: "bound-controller-revert", user: protecttest.Controller, manager: "fieldwarden-revert", patchType: merge, body: "$CONTENT"},
		{name: "warned-edit", user: person, manager: "kubectl-edit", patchType: merge, body: "$CONTENT"},
	} {
		timeKinds(b, servers, write)
	}

	// This is the least that any policy costs: the server converts both objects before it reads a condition.
	servers[1].Patch("benchmark", servers[1].Parse(policy), `{spec: {matchConditions: [{name: never, expression: "false"}]}}`)
	client := clientOf(b, servers[1].Config())
	servers[1].Eventually("the policy does nothing", func() bool { return !lab.Must(client.Status(b.Context()))(b).Proven })
	empty := timedWrites()[0]
	empty.name = "empty-policy"
	timeKinds(b, servers, empty)

	// This is the least that a write costs if it passes the condition, as any write must that gets a refusal or a warning.
	servers[1].Patch("benchmark", servers[1].Parse(policy),
		`{spec: {matchConditions: [{name: always, expression: "true"}], variables: null, validations: [{expression: "false"}]}}`)
	var warnings strings.Builder
	config := servers[1].Config()
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
	warned := as(servers[1], config)
	warned.Eventually("the policy warns of every write", func() bool {
		warned.Apply("benchmark", warned.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: any}}`))
		return warnings.Len() > 0
	})
	empty.name = "empty-warning"
	timeKinds(b, servers, empty)
}

func timeKinds(b *testing.B, servers [2]*lab.Lab, write timedWrite) {
	for _, kind := range timedKinds {
		if write.kinds == "" || write.kinds == kind.name {
			b.Run(write.name+"/"+kind.name, func(b *testing.B) { timeWrite(b, servers, kind, write) })
		}
	}
}

func timeWrite(b *testing.B, servers [2]*lab.Lab, kind timedKind, write timedWrite) {
	fill := func(text string, n int) string {
		return strings.ReplaceAll(strings.ReplaceAll(text, "$CONTENT", kind.content), "$N", fmt.Sprint(n))
	}
	object := func(body string, n int) *lab.Object {
		object := lab.Parse(b, fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", kind.apiVersion, kind.name, fill(body, n)))
		// Each write gets a new object, so that it always finds the same owners.
		object.SetName(fmt.Sprint(write.name, "-", (n+1)/2))
		return object
	}
	deployed := fluxLabels + "$CONTENT"
	if write.unmarked {
		deployed = "$CONTENT"
	}
	var owners, writers [2]*lab.Lab
	for side, l := range servers {
		config := protecttest.As(l.Config(), write.user)
		config.WarningHandlerWithContext = rest.NoWarnings{}
		owners[side], writers[side] = l.In(b), as(l.In(b), config)
	}
	var times [2][]time.Duration
	for n := 1; b.Loop(); n++ {
		next := object(write.body, 2*n)
		body := lab.Must(next.MarshalJSON())(b)
		options := metav1.PatchOptions{FieldManager: fill(write.manager, 2*n)}
		if write.patchType == types.ApplyPatchType {
			options.Force = new(true)
		}
		for _, side := range []int{n % 2, 1 - n%2} {
			owners[side].Apply(fluxManager, object(deployed, 2*n-1))
			resource, start := writers[side].Resource(next), time.Now()
			var err error
			if write.patchType == "" {
				err = resource.Delete(b.Context(), next.GetName(), metav1.DeleteOptions{})
			} else {
				_, err = resource.Patch(b.Context(), next.GetName(), write.patchType, body, options, write.subresource...)
			}
			times[side] = append(times[side], time.Since(start))
			if refused := write.refused && side == 1; apierrors.IsForbidden(err) != refused || err != nil && !refused {
				b.Fatalf("the answer is %v", err)
			}
		}
	}
	without, with := median(times[0]), median(times[1])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(without, "ms-without")
	b.ReportMetric(with, "ms-with")
	b.ReportMetric(with/without, "ratio")
}

func median(times []time.Duration) (milliseconds float64) {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
