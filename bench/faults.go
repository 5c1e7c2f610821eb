package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// fault is a row of the comparison. Every tool also tries its plain apply.
type fault struct {
	title   string
	options map[string][]option
	run     func(*trial, option) outcome
}

func withFlags(flags ...string) option {
	return option{label: "`" + strings.Join(flags, " ") + "`", flags: flags}
}

func faults() []fault {
	force := withFlags("--force-conflicts")
	kubectlOptions := []option{force, {label: "`replace`", command: []string{"replace"}}}
	helmOptions := []option{force, {label: "`--force-replace`", flags: []string{"--force-replace", "--server-side=false"}}}
	return []fault{
		{title: "Another owner's object has your name, and a field conflicts", run: foreignObject("mode")},
		{title: "The same, and no field conflicts", run: foreignObject("other")},
		{title: "Hand edits: a changed value, two added keys, a key with no owner", run: handEdits, options: map[string][]option{
			us: {withFlags("--revert")}, kubectl: kubectlOptions, helm: helmOptions,
			flux: {{label: "cleanup", flags: []string{"-cleanup", "kubectl,before-first-apply"}}},
		}},
		{title: "A stale manager co-owns a container that you drop", run: wedgedObject, options: map[string][]option{
			us: {{label: "`--take-over`", flags: []string{"--take-over", "legacy-controller"}}}, kubectl: kubectlOptions, helm: helmOptions,
			flux: {
				{label: "cleanup", flags: []string{"-cleanup", "legacy-controller"}},
				{label: "its cleanup patch, sent first,", flags: []string{"-cleanup", "legacy-controller", "-cleanup-first"}},
			},
		}},
	}
}

func configMap(data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata: {" + data + "}\n"
}

func foreignObject(ourKey string) func(*trial, option) outcome {
	return func(t *trial, o option) outcome {
		t.kubectl(configMap("mode: theirs"), "apply", "--server-side", "--field-manager=operator", "-f", "-")
		before := t.live("configmap/settings")
		failure := t.deploy(configMap(ourKey+": ours"), o)
		switch after := t.live("configmap/settings"); {
		case after == before && failure != nil:
			return outcome{text: "refuses"}
		case after == before:
			return outcome{"skips it in silence", 1}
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

func handEdits(t *trial, o option) outcome {
	const object = "configmap/settings"
	manifest := configMap("mode: ours")
	patch := func(manager, data string) {
		t.kubectl("", "patch", object, "--field-manager", manager, "-p", `{"data": {`+data+`}}`)
	}
	t.fail(t.deploy(manifest, classic(o)))
	patch("gone", `"unowned": "x"`)
	t.dropEntry(object, "gone")
	patch("kubectl-edit", `"mode": "hotfix", "edited": "x"`)
	t.kubectl(configMap("applied: x"), "apply", "-f", "-")
	patch("some-controller", `"injected": "x"`)

	failure := t.deploy(manifest, o)
	var live struct{ Data map[string]string }
	t.fail(json.Unmarshal([]byte(t.live(object)), &live))
	left := 0
	for _, isLeft := range []bool{live.Data["mode"] != "ours", live.Data["edited"] != "", live.Data["applied"] != "", live.Data["unowned"] != ""} {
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
	if live.Data["injected"] == "" {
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

func wedgedObject(t *trial, o option) outcome {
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
		return outcome{"heals it, and deletes a controller's annotation", 2}
	case touched:
		return outcome{"heals it, but moves ownership even if the apply fails", 1}
	}
	return outcome{text: "heals it"}
}
