package main

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// quota has a status, and no generation that would give a hidden deploy away.
func (s *site) quota(more string) *lab.Object {
	return s.Parsef(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: app, %s}, spec: {hard: {pods: "9", %s}}}`, fluxLabels, more)
}

func (s *site) quotaOfSecrets() string {
	return tree.Field[string](s.Get(s.quota("")).Object, "spec", "hard", "secrets")
}

const editOfQuota = `{spec: {hard: {secrets: "1"}}}`

// Everything happens within one second, so the entries end as they were before the deploy.
func TestAKeyThatIsDeployedAndChangedWhileItsRevertIsOnTheWayStays(t *testing.T) {
	for name, overtaken := range map[string]func(*testproxy.Exchange) bool{
		"the read":    func(x *testproxy.Exchange) bool { return strings.Contains(x.URL.Query().Get("fieldSelector"), "app") },
		"the dry run": (*testproxy.Exchange).DryRun,
		"the write":   isRevert,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.askForReverts()
			app, deployed := s.quota(""), s.quota(`secrets: "2"`)
			var done atomic.Bool
			overtake := sync.OnceFunc(func() {
				s.Concurrent().Apply(flux, deployed)
				s.Concurrent().Patch(person, app, editOfQuota)
				s.Concurrent().Patch("a-controller", app, `{status: {used: {pods: "1"}}}`, "status")
				done.Store(true)
			})
			s.startBehind(func(x *testproxy.Exchange) {
				if overtaken(x) {
					overtake()
				}
			}, "--revert-after=0")
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
			s.Apply(flux, app)
			s.Patch(person, app, editOfQuota)
			s.Eventually("a deploy has overtaken the revert", done.Load)
			s.awaitRevertOfAnother("other")
			if got := s.quotaOfSecrets(); got != "1" {
				t.Errorf("the changed value is now %q", got)
			}
			s.wantEvents(0, "DriftReverted app")
		})
	}
}

func TestAnObjectWhoseStatusChangesBeforeEveryStepIsReverted(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	app := s.Apply(flux, s.quota(""))
	var changes, writes atomic.Int32
	s.startBehind(func(x *testproxy.Exchange) {
		isAboutIt := strings.Contains(x.URL.Path, s.Namespace+"/resourcequotas")
		if isAboutIt && (!isRevert(x) || writes.Add(1) <= 5) {
			s.Concurrent().Patch("a-controller", app, `{status: {used: {pods: "`+strconv.Itoa(int(changes.Add(1)))+`"}}}`, "status")
		}
	})
	s.Patch(person, app, editOfQuota)
	s.awaitEvent("DriftReverted app")
	s.wantEvents(0, "RevertFailed")
	if got := s.quotaOfSecrets(); got != "" {
		t.Errorf("the added value is still %q", got)
	}
}

func TestAKeyThatIsDeployedAndChangedWhileTheWatchIsDownStays(t *testing.T) {
	s := newSite(t)
	s.allowWrites()
	var down atomic.Bool
	cuts := make(chan func(), 100)
	p := s.startBehind(func(x *testproxy.Exchange) {
		switch {
		case x.URL.Path != "/api/v1/configmaps":
		case down.Load():
			x.Fail(http.StatusInternalServerError)
		case x.URL.Query().Get("watch") == "true":
			cuts <- cuttable(x)
		}
	})
	changed, added := s.deploy("changed"), s.deploy("added")
	s.Patch(person, changed, `{data: {debug: "on"}}`)
	s.awaitEvent("DriftDetected changed")
	time.Sleep(2 * time.Second) // A watch that ends in the second of a deploy may have missed another.

	down.Store(true)
	for len(cuts) > 0 {
		(<-cuts)()
	}
	p.awaitMetric(`fieldwarden_watched_kinds{state="failing"} 1`)
	s.Apply(flux, s.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: changed, %s},
		data: {region: eu, tier: gold, debug: "off"}}`, fluxLabels))
	s.Patch(person, changed, `{data: {debug: "on"}}`)
	s.Patch(person, added, `{data: {debug: "on"}}`)
	down.Store(false)
	p.awaitMetric(`fieldwarden_watched_kinds{state="failing"} 0`)

	s.label(`{fieldwarden.io/drift: revert}`)
	s.awaitEvent("DriftReverted added")
	s.awaitRevertOfAnother("other")
	s.wantValue(changed, "debug", "on")
}

// cuttable returns a function that ends an exchange.
func cuttable(x *testproxy.Exchange) (cut func()) {
	ctx, cancel := context.WithCancel(x.Context())
	x.Request = x.WithContext(ctx)
	return cancel
}

func TestAWriteThatGotNoAnswerIsReportedOnlyIfItWasStored(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	stored, lost := s.deploy("stored"), s.deploy("lost")
	var dropped sync.Map
	s.startBehind(func(x *testproxy.Exchange) {
		if !isRevert(x) || strings.HasSuffix(x.URL.Path, "/other") {
			return
		}
		if _, again := dropped.LoadOrStore(x.URL.Path, true); again {
			return
		}
		if strings.HasSuffix(x.URL.Path, "/stored") {
			x.Send()
		} else {
			s.Concurrent().Apply(flux, s.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: lost, %s}, data: {debug: "off"}}`, fluxLabels))
		}
		x.Drop()
	})
	s.Patch(person, lost, `{data: {debug: "on"}}`)
	s.awaitValue(lost, "debug", "off")
	s.Patch(person, stored, `{data: {debug: "on"}}`)
	s.awaitEvent("DriftReverted stored")
	s.awaitRevertOfAnother("other")
	s.wantEvents(0, "DriftReverted lost")
	s.wantEvents(1, "DriftReverted stored")
}
