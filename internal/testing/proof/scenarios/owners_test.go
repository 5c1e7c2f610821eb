package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/plan"
)

func ofRelease(release string) string {
	return "annotations: {meta.helm.sh/release-name: " + release + ", meta.helm.sh/release-namespace: $NS}"
}

func TestAToolIsTakenOverUnderAnyManagersName(t *testing.T) {
	marked := func(mark string) string { return configMap("metadata: {" + mark + "}, data: {a: b, old: x}") }
	taken := func(name, manager, mark string) scenario {
		return scenario{
			name: name + " as " + manager, history: history{created(manager, marked(mark))}, manifest: configMap("data: {a: b}"),
			options: takeOver(name), action: plan.Rewrite, want: paths{".data": `{"a":"b"}`}, managers: "deployer:Apply",
		}
	}
	left := func(name, manager, mark string) scenario {
		return scenario{
			name: name + " leaves " + manager, history: history{created(manager, marked(mark))}, manifest: configMap("data: {a: b}"),
			options: takeOver(name), action: plan.Refuse,
		}
	}
	play(t, []scenario{
		taken("helm", "terraform-provider-helm_v2.13.0_x5", ofRelease("web")),
		taken("helm", "helm.exe", ofRelease("web")),
		taken("helm/web", "helmfile", ofRelease("web")),
		taken("flux", "gotk", "labels: {kustomize.toolkit.fluxcd.io/name: apps}"),
		taken("argocd/shop", "gitops", "annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:$NS/app'}"),
		taken("argocd", "argocd-controller", ""),
		left("helm/db", "helm", ofRelease("web")),
		left("helm/elsewhere/web", "helm", ofRelease("web")),
		left("helm/unmarked", "helm", ""),
		left("helm", "helm-controller", "labels: {helm.toolkit.fluxcd.io/name: web}, "+ofRelease("web")),
		{
			name: "the refusal names the release", history: history{created("helmfile", marked(ofRelease("web")))},
			manifest: configMap("data: {a: c}"), action: plan.Refuse, remedy: plan.Remedy{Flag: "take-over", Value: "helm/web"},
			says: texts{`"removes":[".data.old"`, `{"path":".data.a","before":"b","after":"c"}`},
		}, {
			name: "a person who wrote the mark keeps their other edits", options: takeOver("helm"), action: plan.Rewrite,
			history:  history{created("helm", marked("")), patched("kubectl-edit", "{metadata: {"+ofRelease("web")+"}, data: {mine: x}}")},
			manifest: configMap("data: {a: b}"), want: paths{".data": `{"a":"b","mine":"x"}`},
			drift: texts{
				".data.mine kubectl-edit", `.metadata.annotations["meta.helm.sh/release-name"] kubectl-edit`,
				`.metadata.annotations["meta.helm.sh/release-namespace"] kubectl-edit`,
			},
		},
	})
}

func TestABareHelmTakesOnlyOneRelease(t *testing.T) {
	w := newWorld(t)
	for _, release := range []string{"a", "b"} {
		created("helm", configMap("metadata: {name: "+release+", "+ofRelease(release)+"}, data: {a: b}"))(w, nil)
	}
	both := w.batch(named("a", "data: {a: b}"), named("b", "data: {a: b}"))
	if err := w.expect(w.client(takeOver("helm")), both, "refuse refuse"); !strings.Contains(err.Error(), "matches several releases") {
		t.Errorf("got %v", err)
	}
	_ = w.expect(w.client(takeOver("helm/b")), both, "refuse rewrite")
	w.Must(w.expect(w.client(takeOver("helm/a", "helm/"+w.Namespace+"/b")), both, "rewrite! rewrite!"))
}

func TestLeavingHelmKeepsASecretsValues(t *testing.T) {
	stored := history{created("helm", secret("metadata: {"+ofRelease("db")+"}, stringData: {password: old, user: u}"))}
	stopped := func(name, data string, consent options) scenario {
		return scenario{
			name: name, history: stored, manifest: secret("stringData: {" + data + "}"), options: consent, action: plan.Refuse,
			says: texts{`ignore: [".data.password"]`}, remedy: plan.Remedy{Flag: "ignore", Value: ".data.password"}, want: paths{".data": asBefore},
		}
	}
	play(t, []scenario{
		stopped("a new value", "password: new, user: u", takeOver("helm/db")),
		stopped("a value that is no longer rendered", "user: u", takeOver("helm")),
		stopped("also under force", "password: new, user: u", options{TakeOver: texts{"helm"}, ForceConflicts: true}),
		{
			name: "the same values go through", history: stored, manifest: secret("stringData: {password: old, user: u}"),
			options: takeOver("helm"), action: plan.Rewrite, managers: "deployer:Apply",
		},
	})
}

func TestAHandEditBecomesOursOnceTheManifestHasIt(t *testing.T) {
	caughtUp := func(name, from string, edit event, to string) scenario {
		return scenario{
			name: name, history: history{deployed(us, from), edit}, manifest: to, action: plan.Rewrite,
			says: texts{"catch-up"}, managers: "deployer:Apply",
		}
	}
	const probed = "{name: side, image: side, ports: [{containerPort: 1}], env: [{name: A, value: b}], livenessProbe: {tcpSocket: {port: 1}}}"
	withSide := "containers: [" + probed + ", {name: app, image: 'app:1'}]"
	v1, fix := configMap("data: {image: v1}"), configMap("data: {image: fix}")
	edit := patched("kubectl-edit", "{data: {image: fix}}")
	play(t, []scenario{
		caughtUp("a value", v1, edit, fix),
		caughtUp("a value that kubectl applied", v1, applied("kubectl", fix), fix),
		caughtUp("a replica count", workload("Deployment", "replicas: 2", app("")), patched("kubectl", "{spec: {replicas: 5}}", "scale"),
			workload("Deployment", "replicas: 5", app(""))),
		caughtUp("a container, with its defaults", deployment(app("")),
			patched("kubectl-edit", "{spec: {template: {spec: {containers: ["+probed+"]}}}}"), deployment(withSide)),
		{
			name: "a value that we share already", history: history{deployed(us, v1), edit, applied(us, fix)}, manifest: fix,
			action: plan.Rewrite, managers: "deployer:Apply",
		}, {
			name: "but not the rest of the edit", history: history{deployed(us, v1), patched("kubectl-edit", "{data: {image: fix, debug: x}}")},
			manifest: fix, action: plan.Rewrite, want: paths{".data": asBefore}, drift: texts{".data.debug kubectl-edit"},
		}, {
			name: "nor a controller's value", history: history{deployed(us, v1), patched("updater", "{data: {image: fix}}")},
			manifest: fix, action: plan.Apply, managers: "deployer:Apply updater:Update",
		}, {
			name: "nor a trusted person's", history: history{deployed(us, v1), edit}, options: options{Trust: texts{"kubectl-edit"}},
			manifest: fix, action: plan.Apply, managers: "deployer:Apply kubectl-edit:Update",
		},
	})
}

func TestOnlyPeopleAreReverted(t *testing.T) {
	manifest := configMap("data: {a: b}")
	edited := history{
		deployed(us, manifest), patched("kubectl.exe", "{data: {hand: x}}"), patched("node-fetch", "{data: {operator: x}}"),
		patched("portal", "{data: {portal: x}}"),
	}
	play(t, []scenario{{
		name: "by the table", history: edited, manifest: manifest, options: revert, action: plan.Rewrite,
		want: paths{".data": `{"a":"b","operator":"x","portal":"x"}`},
	}, {
		name: "or by name", history: edited, manifest: manifest, options: options{Revert: revert.Revert, Person: texts{"portal"}},
		action: plan.Rewrite, want: paths{".data": `{"a":"b","operator":"x"}`},
	}})
}

func TestASuggestedFlagShowsAllThatItWouldDo(t *testing.T) {
	w := newWorld(t)
	batch := w.batch(named("a", "data: {mode: safe}"), named("b", "data: {mode: safe}"))
	w.apply(w.client(options{}), batch...)
	w.Patch("kubectl-patch", w.parse(named("a", "")), "{data: {mode: fast}}")
	w.Patch("kubectl-annotate", w.parse(named("a", "")), "{metadata: {annotations: {precious: x}}}")
	w.Patch("kubectl-edit", w.parse(named("b", "")), "{data: {extra: x}}")
	result, _ := w.client(options{}).Plan(t.Context(), batch...)
	if refusal := result.Steps[0].Refusal; refusal == nil || !slices.Equal(refusal.Removes, texts{".metadata.annotations.precious"}) {
		t.Errorf("the step is %s", show(result.Steps[0]))
	}
	if want := "the suggested --revert=manual would also change or remove .data.extra"; !slices.Contains(result.Steps[1].Warnings, want) {
		t.Errorf("the other step is %s", show(result.Steps[1]))
	}
}

func TestARewriteThatIsTooLargeErasesNoOwner(t *testing.T) {
	w := newWorld(t)
	big := func(keys int) string {
		data := make([]string, keys)
		for i := range data {
			data[i] = fmt.Sprintf("k%d-%s: v", i, strings.Repeat("x", 240))
		}
		return configMap("data: {bulk: " + strings.Repeat("x", 1_000_000) + ", " + strings.Join(data, ", ") + "}")
	}
	last := deployed(us, big(900))(w, nil)
	w.Patch("controller", last, "{data: {theirs: x}}")
	w.Patch("kubectl-label", last, "{metadata: {labels: {by: hand}}}")
	if err := w.expect(w.client(revert), w.batch(big(1200)), "fail"); !strings.Contains(err.Error(), "etcd") {
		t.Errorf("got %v", err)
	}
	w.Must(w.expect(w.client(revert), w.batch(big(1000)), "rewrite!"))
	if got := managersOf(w.Get(last)); got != "controller:Update deployer:Apply" {
		t.Errorf("the managers are %s", got)
	}
}
