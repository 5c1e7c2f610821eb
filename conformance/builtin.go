package conformance

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// builtInPlays are the scenarios about what particular built-in kinds do.
func builtInPlays() []play {
	var plays []play
	for _, group := range []struct {
		kind      Kind
		scenarios []scenario
	}{
		{deployment(), deploymentScenarios},
		{builtIn("", "Pod", "pods", `spec: {containers: [{name: app, image: "app:1"}]}`), podScenarios},
		{builtIn("", "Service", "services", `spec: {selector: {app: web}, ports: [{port: 80}]}`), serviceScenarios},
		{builtIn("", "ConfigMap", "configmaps", `{}`), configMapScenarios},
		{builtIn("", "Secret", "secrets", `{}`), secretScenarios},
	} {
		for _, one := range group.scenarios {
			plays = append(plays, play{one, group.kind, "built-in"})
		}
	}
	return plays
}

func containers(source string) doc {
	return text(`spec: {template: {spec: {containers: ` + source + `}}}`)
}

var deploymentScenarios = []scenario{
	{"containers merge by name", func(s *stage) {
		s.apply("a").created()
		s.apply("b", containers(`[{name: side, image: "side:1"}]`)).ok().has(containers(`[{name: app}, {name: side}]`))
	}},
	{"a strategic merge patch keeps the other containers", func(s *stage) {
		s.apply("a").created()
		s.patch("b", types.StrategicMergePatchType, containers(`[{name: side, image: "side:1"}]`)).ok().has(containers(`[{name: side}, {name: app}]`))
	}},
	{"defaults are set, and an applier does not own them", func(s *stage) {
		s.apply("a").created().ownedBy(".spec.replicas").
			has(spec(`{replicas: 1, strategy: {type: RollingUpdate}}`), containers(`[{imagePullPolicy: IfNotPresent}]`))
	}},
	{"a partial apply does not conflict on the selector", func(s *stage) {
		s.apply("a").created()
		s.patch("b", applyType, tree.Merge(s.identity(), replicas(3))).ok().ownedBy(".spec.selector", "a").ownedBy(".spec.replicas", "b")
	}},
	{"the selector is immutable", func(s *stage) {
		s.apply("a").created()
		s.apply("a", spec(`{selector: {matchLabels: {app: new}}, template: {metadata: {labels: {app: new}}}}`)).invalid("spec.selector")
	}},
	{"a co-owned container that loses its image wedges the object", func(s *stage) {
		s.apply("a", containers(`[{name: app, image: "app:1"}, {name: side, image: "side:1"}]`)).created()
		s.apply("b", containers(`[{name: side, workingDir: /tmp}]`)).ok()
		s.keeps(func() { s.force().apply("a").invalid("spec.template.spec.containers[1].image") })
	}},
	{"a default that nobody owns blocks the Recreate strategy", func(s *stage) {
		s.apply("a").created()
		s.force().apply("a", spec(`strategy: {type: Recreate}`)).invalid("spec.strategy.rollingUpdate")
	}},
	{"another manager's probe handler blocks a switch", func(s *stage) {
		s.create("b", containers(`[{name: app, image: "app:1", livenessProbe: {httpGet: {port: 80}}}]`)).created()
		s.force().apply("a", containers(`[{name: app, image: "app:1", livenessProbe: {tcpSocket: {port: 80}}}]`)).
			invalid("spec.template.spec.containers[0].livenessProbe.tcpSocket")
	}},
	{"a dropped serviceAccountName comes back from its alias", func(s *stage) {
		account := spec(`template: {spec: {serviceAccountName: robot}}`)
		s.apply("a", account).created()
		s.apply("a").ok().has(account)
	}},
	{"an apply to scale conflicts with the count's owner", func(s *stage) {
		s.apply("a", replicas(2)).created()
		scale := text(`{apiVersion: autoscaling/v1, kind: Scale, spec: {replicas: 5}}`)
		s.scale().apply("hpa", scale).conflictsWith("a", ".spec.replicas")
		s.scale().force().apply("hpa", scale).ok()
		s.live().ownedBy(".spec.replicas", "hpa/scale")
	}},
}

var podScenarios = []scenario{
	{"the image may change, and the command may not", func(s *stage) {
		s.apply("a").created()
		s.apply("a", spec(`containers: [{name: app, image: "app:2"}]`)).ok()
		s.apply("a", spec(`containers: [{name: app, image: "app:2", command: [run]}]`)).invalid("spec")
	}},
	{"a status apply merges conditions by type", func(s *stage) {
		s.apply("a").created().has(text(`status: {phase: Pending}`))
		s.status().apply("c", text(`status: {conditions: [{type: A, status: "True"}]}`)).ok()
		s.status().apply("d", text(`status: {conditions: [{type: B, status: "True"}]}`)).ok().has(text(`status: {conditions: [{type: A}, {type: B}]}`))
	}},
}

var serviceScenarios = []scenario{
	{"the cluster IP is allocated, unowned and kept", func(s *stage) {
		address := at(".spec.clusterIP", s.apply("a").created().ownedBy(".spec.clusterIP").text(".spec.clusterIP"))
		s.apply("a", spec(`ports: [{port: 81}]`)).ok().has(address)
		s.apply("a", spec(`clusterIP: None`)).invalid("spec.clusterIPs[0]")
	}},
	{"node ports go with the type", func(s *stage) {
		s.apply("a", spec(`type: NodePort`)).created().has(spec(`externalTrafficPolicy: Cluster`))
		s.apply("a", spec(`type: ClusterIP`)).ok().has(spec(`{externalTrafficPolicy: null, ports: [{nodePort: null}]}`))
	}},
	{"a port that another manager changed stays, and blocks the apply", func(s *stage) {
		s.apply("a", spec(`ports: [{name: http, port: 80}]`)).created()
		s.mergePatch("b", spec(`ports: [{name: http, port: 81}]`)).ok()
		s.force().apply("a", spec(`ports: [{name: http, port: 80}]`)).invalid("spec.ports[1].name")
	}},
}

var configMapScenarios = []scenario{
	{"data merges by key, and there is no generation", func(s *stage) {
		s.apply("a", text(`data: {x: "1"}`)).created()
		s.apply("b", text(`data: {z: "2"}`)).ok().has(text(`data: {x: "1", z: "2"}`)).ownedBy(".data.x", "a").lacks(generationPath)
	}},
	{"immutable data cannot change", func(s *stage) {
		s.apply("a", text(`{immutable: true, data: {x: "1"}}`)).created()
		s.apply("a", text(`{immutable: true, data: {x: "2"}}`)).invalid("data")
	}},
}

var secretScenarios = []scenario{
	{"stringData is owned under its own name, so a dropped key stays", func(s *stage) {
		s.apply("a", text(`stringData: {x: a}`)).created().lacks(".stringData").ownedBy(".stringData.x", "a").ownedBy(".data.x")
		s.apply("a", text(`stringData: {z: b}`)).ok().has(text(`data: {x: YQ==, z: Yg==}`))
	}},
	{"the type has a default, and is immutable", func(s *stage) {
		s.apply("a").created().has(text(`type: Opaque`))
		s.force().apply("a", text(`type: example.com/other`)).invalid("type")
	}},
}
