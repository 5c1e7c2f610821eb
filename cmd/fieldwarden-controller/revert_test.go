package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func TestWithNoSourceOnlyWhatWasSeenToAppearIsRemoved(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	early := s.deploy("early")
	s.Patch(person, early, `{data: {debug: "on"}}`)
	s.start("--revert-after=2s")
	kept := map[string][]string{
		"changed":       {`{tier: mine}`},
		"changed-twice": {`{tier: other}`, `{tier: mine}`},
		"retyped":       {`{tier: null}`, `{tier: mine}`},
		"taken-retyped": {`{tier: other}`, `{tier: null}`, `{tier: mine}`},
		"renamed":       {`{tier: null, level: mine}`},
		"slow-rename":   {`{tier: null}`, `{level: mine}`},
	}
	edited := map[*lab.Object]string{}
	for name, patches := range kept {
		object := s.deploy(name)
		for _, patch := range patches {
			edited[object] = s.Patch(person, object, `{data: `+patch+`}`).GetResourceVersion()
		}
	}
	both := s.deploy("both")
	s.Patch(person, both, `{data: {tier: mine}}`)
	s.Patch(person, both, `{data: {debug: "on"}, metadata: {annotations: {note: hello}}}`)
	s.awaitEvent(`DriftReverted both: Removed .data.debug, which "kubectl-edit" had added: "on"`)
	s.awaitEvent("DriftReverted both: Removed .metadata.annotations.note")
	s.awaitRevertOfAnother("last")

	s.wantValue(both, "debug", "")
	s.wantValue(both, "tier", "mine")
	s.wantValue(early, "debug", "on")
	s.wantEvents(1, "DriftDetected early", "It stays")
	for object, version := range edited {
		s.awaitEvent("DriftDetected "+object.GetName()+":", "edited")
		if live := s.Get(object); live.GetResourceVersion() != version {
			t.Errorf("%s was written: %v", object.GetName(), live.Object["data"])
		}
	}
}

func TestAnAddedListItemIsRemovedAndAChangedValueThatHadNoOwnerIsNot(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	s.start()
	web := s.Parsef(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, %s}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: "app:1"}]}}}}`, fluxLabels)
	deployed := s.Apply(flux, web)
	s.PatchAs("kubectl-set", web, types.StrategicMergePatchType,
		`{spec: {template: {spec: {containers: [{name: app, env: [{name: DEBUG, value: "1"}]}]}}}}`)
	s.awaitEvent("DriftReverted web", "env[name=DEBUG]")
	if live := s.Get(web); !tree.Equal(live.Object["spec"], deployed.Object["spec"]) || len(live.GetManagedFields()) != 1 {
		t.Errorf("it is not as it was deployed: %v", live.Object)
	}
	s.PatchAs(person, web, types.StrategicMergePatchType, `{spec: {strategy: {rollingUpdate: {maxSurge: 7}},
		template: {spec: {containers: [{name: app, resources: {limits: {cpu: "2"}}}]}}}}`)
	s.awaitEvent("DriftReverted web", "resources.limits.cpu")
	s.wantEvents(1, "DriftDetected web", "edited .spec.strategy.rollingUpdate.maxSurge", "It stays")
	if surge := tree.Field[int64](s.Get(web).Object, "spec", "strategy", "rollingUpdate", "maxSurge"); surge != 7 {
		t.Errorf("maxSurge is %d", surge)
	}
}

func TestAHeldKeyStaysUntilItsHoldEnds(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	p := s.start()
	app := s.deploy("app")
	client := lab.Must(inspect.New(s.Config(), inspect.Options{}))(t)
	hold := func(options inspect.HoldOptions) {
		options.Paths, options.Reason = []string{".data.debug"}, "incident"
		lab.Must(client.Hold(t.Context(), inspect.Selection{Namespace: s.Namespace, Targets: []string{"cm/app"}}, options))(t)
	}
	hold(inspect.HoldOptions{For: time.Hour})
	s.Patch(person, app, `{data: {debug: "on"}}`)
	p.awaitMetric(`fieldwarden_held_objects{kind="ConfigMap",namespace="$NS"} 1`)
	s.awaitRevertOfAnother("other")
	s.wantValue(app, "debug", "on")
	s.wantEvents(0, " app:")
	hold(inspect.HoldOptions{For: 2 * time.Second})
	s.awaitValue(app, "debug", "")
}

func TestHelmsRecordPutsBackWhatWasRemovedOrChanged(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	s.start()
	chart := filepath.Dir(s.file("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"))
	s.Must(os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {region: eu, tier: gold%s}\n"
	install := func(more string) {
		s.Must(os.WriteFile(filepath.Join(chart, "templates", "app.yaml"), []byte(strings.Replace(manifest, "%s", more, 1)), 0o600))
		lab.Must(s.Server.Command(testserver.Program(t, "helm"), "upgrade", "--install", "app", chart, "-n", s.Namespace).Output())(t)
	}
	install(", old: x")
	install("")
	app := s.Parsef(manifest, "")
	s.Patch(person, app, `{data: {region: null}}`)
	s.awaitEvent("DriftReverted app: Put back .data.region")
	s.Patch(person, app, `{data: {tier: lead}}`)
	s.awaitEvent(`DriftReverted app: Put back the deployed value of .data.tier, which "kubectl-edit" had changed: "lead"`)
	s.wantValue(app, "region", "eu")
	s.wantValue(app, "tier", "gold")
	s.wantEvents(0, ".data.old")
}

func TestAKeyOfAnotherManagerThatWasChangedByHandStaysAlthoughNoManifestHasIt(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	s.start()
	const manifest = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": {"region": "eu"}}`
	lab.Must(s.Server.TryKubectl(manifest, "apply", "-n", s.Namespace, "-f", "-"))(t)
	app := s.Parse(manifest)
	s.Patch("ca-injector", app, `{data: {ca: theirs}}`)
	s.Patch(person, app, `{data: {ca: mine}}`)
	s.Patch(person, app, `{data: {debug: "on"}}`)
	s.awaitEvent("DriftReverted app: Removed .data.debug")
	s.awaitRevertOfAnother("last")
	s.wantValue(app, "ca", "mine")
	s.wantEvents(1, "DriftDetected app", "changed .data.ca")
}

func TestAPolicyChoosesWhatIsRevertedAndASecretMustBeNamed(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	p := s.start("--policy", s.file("policy.yaml", `{apiVersion: fieldwarden.io/v1, kind: Policy, rules: [
  {match: {}, revert: true, ignore: [.data.free]}, {match: {name: exempt}, revert: false}, {match: {kind: Secret, name: named}, revert: manual}]}`))
	const value, encoded = "hunter2-hunter2", "aHVudGVyMi1odW50ZXIy"
	secrets := map[string]*lab.Object{}
	for _, name := range []string{"unnamed", "named"} {
		secrets[name] = s.Parsef(`{apiVersion: v1, kind: Secret, metadata: {name: %s, %s}, stringData: {a: b}}`, name, fluxLabels)
		s.Apply(flux, secrets[name])
		s.Patch(person, secrets[name], `{data: {extra: `+encoded+`}}`)
	}
	exempt, app := s.deploy("exempt"), s.deploy("app")
	s.Patch(person, exempt, `{data: {debug: "on"}}`)
	s.Patch(person, app, `{data: {debug: "on", free: "1"}}`)
	for _, event := range []string{"DriftReverted named", "DriftReverted app", "DriftDetected unnamed", "DriftDetected exempt"} {
		s.awaitEvent(event)
	}
	s.awaitRevertOfAnother("last")
	s.wantValue(secrets["named"], "extra", "")
	s.wantValue(secrets["unnamed"], "extra", encoded)
	s.wantValue(exempt, "debug", "on")
	s.wantValue(app, "free", "1")
	if told := p.logged() + strings.Join(s.events(), "\n"); strings.Contains(told, value) || strings.Contains(told, encoded) {
		t.Errorf("a Secret's value is shown:\n%s", told)
	}
}

func TestItBacksOffFromAnEditThatKeepsComingBackAndKeepsToItsCap(t *testing.T) {
	s := newSite(t)
	s.askForReverts()
	p := s.start("--max-reverts-per-minute=4")
	app := s.deploy("app")
	for range 3 {
		s.Patch(person, app, `{data: {debug: "on"}}`)
		s.awaitValue(app, "debug", "")
	}
	s.Patch(person, app, `{data: {debug: "on"}}`)
	s.awaitEvent("RevertBackedOff app: .data.debug was reverted 3 times")
	s.wantValue(app, "debug", "on")
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		s.Patch(person, s.deploy(name), `{data: {debug: "on"}}`)
	}
	p.awaitMetric(`fieldwarden_reverts_total{result="capped"} 4`)
	p.awaitMetric(`fieldwarden_reverts_total{result="reverted"} 4`)
}

func TestWithoutTheRoleToWriteItSaysSoAndGoesOnOnceItHasIt(t *testing.T) {
	s := newSite(t)
	s.label(`{fieldwarden.io/drift: revert}`)
	s.start()
	app := s.deploy("app")
	s.Patch(person, app, `{data: {debug: "on"}}`)
	s.awaitEvent("RevertFailed app", "fieldwarden-controller-revert")
	s.allowWrites()
	s.awaitValue(app, "debug", "")
}
