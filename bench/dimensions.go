package main

import (
	"fmt"
	"strings"
)

// A dimension is one way in which input can grow.
type dimension struct {
	name string
	size int
	// manifests have other values in each revision. Every object has the label that growthLabel names.
	manifests func(size, revision int) string
	// before is deployed ahead of the manifests, and rules are those of the policy file. Both may be nil.
	before, rules func(size int) string
	// sharers is true if each unit of size is a manager that applies a key of its own to the object.
	sharers bool
}

const growthLabel = "labels: {growth: x}"

// repeat formats a text with each number below n.
func repeat(n int, format string, more ...any) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, append([]any{i}, more...)...)
	}
	return text.String()
}

func configMaps(n, revision int) string {
	return repeat(n, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, "+growthLabel+"}, data: {k: v%d}}\n", revision)
}

func dimensions() []dimension {
	return []dimension{
		{name: "keys", size: 1000, manifests: func(n, revision int) string {
			return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c0, " + growthLabel + "}\ndata:\n" + repeat(n, "  k%d: v%d\n", revision)
		}},
		{name: "items", size: 300, manifests: func(n, revision int) string {
			return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: c0, " + growthLabel + "}\nspec:\n" +
				"  selector: {matchLabels: {app: a}}\n  template:\n    metadata: {labels: {app: a}}\n    spec:\n" +
				"      containers:\n      - name: app\n        image: app\n        env:\n" +
				repeat(n, "        - {name: E%d, value: v%d}\n", revision)
		}},
		{name: "managers", size: 100, sharers: true, manifests: func(_, revision int) string { return configMaps(1, revision) }},
		{name: "objects", size: 100, manifests: configMaps},
		{name: "rules", size: 300, manifests: func(_, revision int) string { return configMaps(20, revision) }, rules: func(n int) string {
			return repeat(n, "- match: {kind: ConfigMap, name: \"c*\"}\n  ignore: [.data.unused%d]\n")
		}},
		{name: "kinds", size: 10, manifests: func(n, revision int) string {
			return repeat(n, "---\n{apiVersion: g%d.example.com/v1, kind: Thing, metadata: {name: c0, "+growthLabel+"}, data: {k: v%d}}\n", revision)
		}, before: func(n int) string {
			return repeat(n, "---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.g%[1]d.example.com},"+
				" spec: {group: g%[1]d.example.com, scope: Namespaced, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true,"+
				" storage: true, schema: {openAPIV3Schema: {type: object, properties: {data: {type: object, additionalProperties: {type: string}}}}}}]}}\n")
		}},
		{name: "namespaces", size: 20, manifests: func(n, revision int) string {
			return repeat(n, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c0, namespace: n%d, "+growthLabel+"}, data: {k: v%d}}\n", revision)
		}, before: func(n int) string {
			return repeat(n, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: n%d}}\n")
		}},
	}
}
