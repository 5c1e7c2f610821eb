package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// fault is a row of the comparison. Every tool also tries its plain apply.
type fault struct {
	title   string
	options map[string][]option
	run     func(*trial, option) outcome
	// showsDefault puts the result with no option before the best one.
	showsDefault bool
	// runsFieldwarden says that the row uses fieldwarden beside each tool.
	runsFieldwarden  bool
	needsControllers bool
}

func withFlags(flags ...string) option {
	return option{label: "`" + strings.Join(flags, " ") + "`", flags: flags}
}

func faults() []fault {
	force := withFlags("--force-conflicts")
	kubectlOptions := []option{force, {label: "`replace`", command: []string{"replace"}}}
	helmOptions := []option{force, {label: "`--force-replace`", flags: []string{"--force-replace", "--server-side=false"}}}
	fluxCleanup := []string{"-cleanup", "kubectl,before-first-apply"}
	return []fault{
		{title: "Another owner's object has your name, and a field conflicts", run: foreignObject("mode")},
		{title: "The same, and no field conflicts", run: foreignObject("other")},
		{title: "Another client forces an apply over your object", run: foreignWrite, options: map[string][]option{
			us: {force}, kubectl: {force}, helm: {force},
		}},
		{title: "The same, with `fieldwarden protect` on", run: protectedWrite, runsFieldwarden: true},
		{title: "Somebody adds a key with `kubectl edit`, and you deploy again", run: addedKey, options: map[string][]option{
			us: {withFlags("--revert")}, kubectl: kubectlOptions, helm: helmOptions,
			flux: {{label: "its cleanup, which Flux turns on,", flags: fluxCleanup}},
		}},
		{title: "The same key, and you run `fieldwarden revert -f FILE`", run: revertedKey, runsFieldwarden: true},
		{title: "Hand edits: a changed value, two added keys, a key with no owner", run: handEdits, options: map[string][]option{
			us: {withFlags("--revert")}, kubectl: kubectlOptions, helm: helmOptions,
			flux: {{label: "its cleanup", flags: fluxCleanup}},
		}},
		{title: "You remove a container that an old manager also owns", run: sharedContainer, options: map[string][]option{
			us: {{label: "`--take-over`", flags: []string{"--take-over", "legacy-controller"}}}, kubectl: kubectlOptions, helm: helmOptions,
			flux: {
				{label: "its cleanup", flags: []string{"-cleanup", "legacy-controller"}},
				{label: "its cleanup patch, sent first,", flags: []string{"-cleanup", "legacy-controller", "-cleanup-first"}},
			},
		}},
		{
			title: "You delete a StatefulSet that owns its volume claim (`whenDeleted: Delete`)", run: deletedClaim,
			showsDefault: true, needsControllers: true,
			options: map[string][]option{
				kubectl: {withFlags("--cascade=orphan")}, helm: {withFlags("--cascade=orphan")},
				flux: {{label: "its `Orphan` policy", flags: []string{"-delete", "Orphan"}}},
			},
		},
	}
}

// settings is the object of [configMap].
const settings = "configmap/settings"

func configMap(data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata: {" + data + "}\n"
}

func foreignObject(ourKey string) func(*trial, option) outcome {
	return func(t *trial, o option) outcome {
		t.kubectl(configMap("mode: theirs"), "apply", "--server-side", "--field-manager=operator", "-f", "-")
		before := t.live(settings)
		failure := t.deploy(configMap(ourKey+": ours"), o)
		switch after := t.live(settings); {
		case after == before && failure != nil:
			return outcome{text: "refuses"}
		case after == before:
			return outcome{"skips it, and reports no error", 1}
		case strings.Contains(after, `"theirs"`):
			return outcome{"writes into it", 2}
		}
		return outcome{"overwrites it", 3}
	}
}

// classic makes Helm install with a client-side apply where the option needs that.
func classic(o option) option {
	for _, flag := range o.flags {
		if flag == "--server-side=false" {
			return option{flags: []string{flag}}
		}
	}
	return option{}
}

// marked makes Flux label its objects, as kustomize-controller does. The other tools need no flag.
func (t *trial) marked(o option) option {
	if t.tool.name == flux {
		o.flags = append([]string{"-kustomization", "shop"}, o.flags...)
	}
	return o
}

// ours runs a command of fieldwarden on the trial's server, whichever tool is on trial.
func (t *trial) ours(args ...string) error {
	_, err := t.run(t.fieldwarden(), append(args, "--kubeconfig", t.job.kubeconfig)...)
	return err
}

// overwrite deploys, and then lets another client force its own value in. It tells whether the server refused that.
func (t *trial) overwrite(manifest string) (refused bool) {
	t.fail(t.deploy(manifest, t.marked(option{})))
	_, err := t.server.TryKubectl(configMap("mode: theirs"),
		"apply", "--server-side", "--force-conflicts", "--field-manager=marketplace", "-f", "-", "-n", t.job.namespace)
	if err != nil && strings.Contains(err.Error(), "it belongs to") && t.data()["mode"] == "ours" {
		return true
	}
	t.fail(err)
	return false
}

func foreignWrite(t *trial, o option) outcome {
	manifest := configMap("mode: ours")
	switch {
	case t.overwrite(manifest):
		return outcome{text: "the server refuses it"}
	case t.deploy(manifest, t.marked(o)) != nil || t.data()["mode"] != "ours":
		return outcome{"cannot undo it", 2}
	}
	return outcome{"undoes it at the next deploy", 1}
}

func protectedWrite(t *trial, _ option) outcome {
	t.fail(t.ours("protect", "on", "--mode", "deny", "--only-namespace", t.job.namespace))
	defer func() { t.fail(t.ours("protect", "off")) }()
	manifest := configMap("mode: ours")
	if t.overwrite(manifest) {
		return outcome{text: "the server refuses it"}
	}
	t.kubectl("", "delete", settings)
	if t.overwrite(strings.Replace(manifest, "metadata:\n", "metadata:\n  annotations: {fieldwarden.io/owner: shop}\n", 1)) {
		return outcome{"the server refuses it if the manifest has the annotation `fieldwarden.io/owner`", 1}
	}
	return outcome{"the server allows it", 2}
}

// addKey deploys, and then lets a person and a controller each add a key.
func (t *trial) addKey(manifest string, o option) {
	t.fail(t.deploy(manifest, t.marked(classic(o))))
	t.patch("kubectl-edit", `"debug": "on"`)
	t.patch("some-controller", `"injected": "x"`)
}

func (t *trial) addedKeyOutcome(failure error) outcome {
	switch data := t.data(); {
	case failure != nil || data["mode"] != "ours":
		return outcome{"fails", 3}
	case data["debug"] != "":
		return outcome{"leaves it", 2}
	case data["injected"] == "":
		return outcome{"removes it, and a controller's key too", 1}
	}
	return outcome{text: "removes it"}
}

func addedKey(t *trial, o option) outcome {
	manifest := configMap("mode: ours")
	t.addKey(manifest, o)
	return t.addedKeyOutcome(t.deploy(manifest, t.marked(o)))
}

func revertedKey(t *trial, o option) outcome {
	t.addKey(configMap("mode: ours"), o)
	return t.addedKeyOutcome(t.ours("revert", settings, "-f", t.job.file(), "-n", t.job.namespace))
}

func handEdits(t *trial, o option) outcome {
	manifest := configMap("mode: ours")
	t.fail(t.deploy(manifest, classic(o)))
	t.patch("gone", `"unowned": "x"`)
	t.dropEntry(settings, "gone")
	t.patch("kubectl-edit", `"mode": "hotfix", "edited": "x"`)
	t.kubectl(configMap("applied: x"), "apply", "-f", "-")
	t.patch("some-controller", `"injected": "x"`)

	failure := t.deploy(manifest, o)
	data, left := t.data(), 0
	for _, isLeft := range []bool{data["mode"] != "ours", data["edited"] != "", data["applied"] != "", data["unowned"] != ""} {
		if isLeft {
			left++
		}
	}
	got := outcome{fmt.Sprintf("undoes %d of 4", 4-left), 2 * left}
	switch {
	case failure != nil:
		return outcome{"fails", 100}
	case left == 0:
		got.text = "undoes all 4"
	}
	if data["injected"] == "" {
		got = outcome{got.text + ", and deletes a controller's key", got.harm + 1}
	}
	return got
}

// dropEntry deletes a manager's entry, which leaves its fields with no owner.
func (t *trial) dropEntry(object, manager string) {
	managers := t.kubectl("", "get", object, "--show-managed-fields", "-o", "jsonpath={.metadata.managedFields[*].manager}")
	for i, name := range strings.Fields(managers) {
		if name == manager {
			t.kubectl("", "patch", object, "--type=json", "-p", fmt.Sprintf(`[{"op": "remove", "path": "/metadata/managedFields/%d"}]`, i))
			return
		}
	}
	t.fail(errors.New(manager + " has no entry"))
}

func deploymentWith(replicas int, sidecar string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "app:1"}, %s]
`, replicas, sidecar)
}

func sharedContainer(t *trial, o option) outcome {
	const object = "deployment/web"
	// The tool adopts the object and changes the sidecar's image, so it owns the image
	// alone and shares the name.
	adopt := map[string][]string{us: {"--adopt", "--force-conflicts"}, kubectl: {"--force-conflicts"}, helm: {"--take-ownership", "--force-conflicts"}}
	t.kubectl(deploymentWith(1, `{name: side, image: "side:1"}`), "create", "--field-manager=legacy-controller", "-f", "-")
	t.fail(t.deploy(deploymentWith(1, `{name: side, image: "side:2"}`), option{flags: adopt[t.tool.name]}))
	t.kubectl("", "annotate", object, "--field-manager=some-controller", "injected=x")

	before := t.live(object)
	if t.deploy(deploymentWith(-1, ""), o) == nil {
		t.fail(errors.New("an invalid manifest was accepted"))
	}
	touched := t.live(object) != before

	failure := t.deploy(deploymentWith(1, ""), o)
	after := t.kubectl("", "get", object, "-o", "jsonpath={.spec.template.spec.containers[*].name},{.metadata.annotations.injected}")
	containers, injected, _ := strings.Cut(after, ",")
	switch {
	case failure != nil:
		return outcome{"fails", 10}
	case containers != "app":
		return outcome{"keeps the container", 9}
	case injected == "":
		return outcome{"removes it, and a controller's annotation too", 2}
	case touched:
		return outcome{"removes it, but changes the owners even if the apply fails", 1}
	}
	return outcome{text: "removes it"}
}

const database = `apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: "db:1"}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

// deletedClaim leaves it to kube-controller-manager to make the claim, and to collect it.
func deletedClaim(t *trial, o option) outcome {
	const claim = "persistentvolumeclaim/data-db-0"
	read := func(object, template string) string {
		return t.kubectl("", "get", object, "--ignore-not-found", "-o", "jsonpath="+template)
	}
	isOwned := func() bool { return read(claim, "{.metadata.ownerReferences[*].kind}") == "StatefulSet" }
	t.fail(t.deploy(database, option{}))
	t.await("the StatefulSet owns a claim and a Pod", func() bool { return isOwned() && read("pod/db-0", "{.kind}") != "" })

	args := t.tool.arguments(t.job, append([]string{"delete"}, o.flags...))
	switch t.tool.name {
	case flux:
		args = t.tool.arguments(t.job, append([]string{"-delete", "Background"}, o.flags...))
	case helm:
		args = append([]string{"uninstall", "shop", "-n", t.job.namespace, "--kubeconfig", t.job.kubeconfig}, o.flags...)
	}
	output, failure := t.run(t.tool, args...)
	mentionsClaim := strings.Contains(strings.ToLower(output), "claim")
	switch stays := read("statefulset/db", "{.kind}{.metadata.deletionTimestamp}") == "StatefulSet"; {
	case stays && mentionsClaim && isOwned():
		return outcome{text: "keeps both, and says why"}
	case stays || failure != nil:
		return outcome{"fails", 10}
	}
	t.await("the claim is collected or orphaned", func() bool { return !isOwned() })
	switch deleted := read(claim, "{.kind}{.metadata.deletionTimestamp}") != "PersistentVolumeClaim"; {
	case deleted && mentionsClaim:
		return outcome{"deletes the claim too, and says so", 3}
	case deleted:
		return outcome{"deletes the claim too, with no warning", 4}
	case read("pod/db-0", "{.kind}") != "":
		return outcome{"keeps the claim and the Pod", 2}
	}
	return outcome{"keeps the claim", 1}
}

func (t *trial) await(what string, isDone func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); t.err == nil && !isDone(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.fail(errors.New("gave up waiting until " + what))
		}
	}
}
