package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func isRevert(x *testproxy.Exchange) bool { return x.Method == http.MethodPatch && x.Stores() }

func TestARevertThatIsKilledBetweenItsWritesIsFinishedAndNotRepeated(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	const manifest = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": {"tier": "gold"}}`
	lab.Must(s.Server.TryKubectl(manifest, "apply", "-n", s.Namespace, "-f", "-"))(t)
	app, written := s.Parse(manifest), make(chan struct{}, 1)
	first := s.startBehind(func(x *testproxy.Exchange) {
		if isRevert(x) {
			x.Send()
			written <- struct{}{}
			x.Hang()
		}
	})
	s.Patch(person, app, `{data: {tier: lead}}`)
	s.Eventually("the first write is stored", func() bool { return len(written) > 0 })
	first.kill()
	s.wantValue(app, "tier", "gold")
	s.Patch("an-operator", app, `{data: {theirs: "1"}}`)

	var writes atomic.Int32
	s.startBehind(func(x *testproxy.Exchange) {
		if isRevert(x) {
			writes.Add(1)
		}
	})
	s.Eventually("the value is the deployer's again", func() bool {
		entries := s.Get(app).GetManagedFields()
		for _, entry := range entries {
			if entry.Manager == "kubectl-client-side-apply" {
				return len(entries) == 2 && strings.Contains(string(entry.FieldsV1.GetRawBytes()), "f:tier")
			}
		}
		return false
	})
	s.wantValue(app, "tier", "gold")
	s.wantValue(app, "theirs", "1")
	s.wantEvents(1, "DriftDetected")
	if n := writes.Load(); n != 1 {
		t.Errorf("it wrote %d times, want once for the owners", n)
	}
}

func TestTheStandbyRevertsWhatItSawWhenTheLeaderLosesItsLease(t *testing.T) {
	s := newSite(t)
	s.allowWrites()
	var cut atomic.Bool
	var oldLeaderWrites lab.Requests
	election := []string{"--leader-elect", "--leader-elect-lease-duration=6s"}
	first := s.startBehind(func(x *testproxy.Exchange) {
		switch {
		case cut.Load() && strings.Contains(x.URL.Path, "/leases/"):
			x.Fail(http.StatusServiceUnavailable)
		case isRevert(x):
			oldLeaderWrites.Add(x.Request)
		}
	}, election...)
	first.awaitMetric("fieldwarden_leader 1")
	second := s.start(election...)
	app := s.deploy("app")
	s.Patch(person, app, `{data: {debug: "on"}}`)
	s.awaitEvent("DriftDetected app")

	cut.Store(true)
	first.awaitMetric("fieldwarden_leader 0")
	second.awaitMetric("fieldwarden_leader 1")
	s.label(`{fieldwarden.io/drift: revert}`)
	s.awaitEvent("DriftReverted app")
	if writes := oldLeaderWrites.Take(); len(writes) > 0 {
		t.Errorf("the old leader sent %q", writes)
	}

	cut.Store(false)
	second.kill()
	s.awaitRevertOfAnother("other")
	s.wantEvents(2, " app:")
}

// The test has a server of its own, on which no other test makes a CRD.
func TestItOutlastsARestartOfTheServerAndThenRests(t *testing.T) {
	t.Parallel()
	s := siteOn(lab.On(t, testserver.Start(t, testserver.Options{})))
	s.Server.Kubectl(t, "apply", "-k", "../../deploy/controller/revert")
	var requests lab.Requests
	p := s.startBehind(func(x *testproxy.Exchange) {
		if x.URL.Query().Get("watch") != "true" && !strings.Contains(x.URL.Path, "/leases/") {
			requests.Add(x.Request)
		}
	}, "--leader-elect")
	before, after := s.deploy("before"), s.deploy("after")
	s.Patch(person, before, `{data: {debug: "on"}}`)
	s.awaitEvent("DriftDetected before")

	time.Sleep(2 * time.Second) // A watch that ends in the second of a deploy may have missed another.
	s.Must(s.Server.Restart(t.Context()))
	s.Patch(person, after, `{data: {debug: "on"}}`)
	s.Patch("an-operator", before, `{data: {theirs: "1"}}`)
	s.label(`{fieldwarden.io/drift: revert}`)
	s.awaitEvent("DriftReverted before")
	s.awaitEvent("DriftReverted after")
	s.wantValue(before, "theirs", "1")
	s.wantEvents(4)

	p.awaitMetric(`fieldwarden_watched_kinds{state="failing"} 0`)
	s.Eventually("it sends nothing but watches and its lease for a while", func() bool {
		requests.Take()
		time.Sleep(4 * time.Second)
		return len(requests.Take()) == 0
	})
}
