// Command demo shows three faults of server-side apply and their fixes, and then
// protect, on a sandbox that it starts and stops. Run it with "make demo", which
// builds it beside the two programs that it calls.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"k8s.io/apimachinery/pkg/types"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s, err := newStage(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	silentOverwrite(s)
	editsThatNeverGo(s)
	wedgedObject(s)
	guardForEveryClient(s)
	return s.err
}

func configMap(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", name, data)
}

func silentOverwrite(s *stage) {
	const path = "/api/v1/namespaces/default/configmaps/monitoring"
	ours := configMap("monitoring", "source: platform")
	s.heading("1. Silent overwrite")
	s.say(`The manager "marketplace" has a ConfigMap, and our release has one of the same name.`)
	s.apply("marketplace", path, configMap("monitoring", "source: marketplace"))
	s.tryPlainApply(path, ours)
	s.fieldwarden(3, "monitoring.yaml", ours, "apply", "--force-conflicts")
}

func editsThatNeverGo(s *stage) {
	const path = "/api/v1/namespaces/default/configmaps/settings"
	ours := configMap("settings", "mode: safe")
	s.heading("2. Edits that never go")
	s.fieldwarden(0, "settings.yaml", ours, "apply")
	s.say("Somebody adds the key debug with kubectl edit, and a controller adds the key region.")
	s.patch("kubectl-edit", path, "{data: {debug: enabled}}")
	s.patch("locator", path, "{data: {region: north}}")
	s.tryPlainApply(path, ours)
	s.fieldwarden(0, "settings.yaml", ours, "apply")
	s.fieldwarden(1, "settings.yaml", ours, "diff", "--revert")
	s.fieldwarden(0, "settings.yaml", ours, "apply", "--revert")
}

func wedgedObject(s *stage) {
	const path = "/apis/apps/v1/namespaces/default/deployments/web"
	web := func(containers string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, " +
			"template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: 'web:1'}" + containers + "]}}}}"
	}
	s.heading("3. The wedged object")
	s.say(`"legacy-controller" once made a Deployment with a sidecar, whose image we have changed since.`)
	s.create("legacy-controller", "/apis/apps/v1/namespaces/default/deployments", web(", {name: side, image: 'side:1'}"))
	s.apply(manager, path, web(", {name: side, image: 'side:2'}"))
	s.say("Now our manifest drops the sidecar.")
	s.tryPlainApply(path, web(""))
	s.fieldwarden(2, "web.yaml", web(""), "apply")
	s.fieldwarden(0, "web.yaml", web(""), "apply", "--take-over", "legacy-controller")
}

func guardForEveryClient(s *stage) {
	const path = "/api/v1/namespaces/default/configmaps/payments"
	s.heading("4. The guard, for every client")
	s.fieldwarden(0, "payments.yaml", configMap("payments", "currency: EUR"), "apply")
	s.say("So far the guard binds only fieldwarden. protect puts it in the API server.")
	s.run(0, "protect", "on", "--mode", "deny")
	s.say("\nThe manager \"marketplace\" forces an apply over our ConfigMap.")
	s.refused(s.forcedApply(), "marketplace", path, configMap("payments", "currency: USD"))
	s.say("\nSomebody changes it with kubectl edit.")
	s.refused(s.client.Patch(types.MergePatchType), "kubectl-edit", path, "{data: {currency: USD}}")
	s.say("\nIts owner still can.")
	s.fieldwarden(0, "payments.yaml", configMap("payments", "currency: CHF"), "apply")
}
