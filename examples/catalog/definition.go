package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"
)

const group = "apps.cozystack.io"

// object is a part of the projection file.
type object = map[string]any

// definition is what a projection needs of an ApplicationDefinition.
type definition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Application struct {
			Kind     string `json:"kind"`
			Plural   string `json:"plural"`
			Singular string `json:"singular"`
			// OpenAPISchema is the chart's values.schema.json.
			OpenAPISchema string `json:"openAPISchema"`
		} `json:"application"`
		Release struct {
			Prefix   string            `json:"prefix"`
			Labels   map[string]string `json:"labels"`
			ChartRef map[string]string `json:"chartRef"`
		} `json:"release"`
	} `json:"spec"`
}

func (d definition) projectedKind() (object, error) {
	app, release := d.Spec.Application, d.Spec.Release
	switch {
	case d.Kind != "ApplicationDefinition":
		return nil, fmt.Errorf("it is a %q, not an ApplicationDefinition", d.Kind)
	case app.Kind == "" || app.Plural == "" || len(release.ChartRef) == 0:
		return nil, errors.New("it needs spec.application.kind, spec.application.plural and spec.release.chartRef")
	}
	var values object
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(app.OpenAPISchema), "{}")), &values); err != nil {
		return nil, fmt.Errorf("spec.application.openAPISchema is not a JSON object: %w", err)
	}
	return object{
		"view": object{
			"apiVersion": group + "/v1alpha1", "kind": app.Kind, "plural": app.Plural, "singular": app.Singular,
			"specSchema": values, "schema": statusSchema(), "reservedKeys": "Top",
			"columns": []object{
				{"name": "Ready", "type": "string", "jsonPath": `.status.conditions[?(@.type=="Ready")].status`},
				{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
				{"name": "Version", "type": "string", "jsonPath": ".status.version"},
			},
		},
		"backing": object{
			"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "plural": "helmreleases",
			// These four say how the platform has stored its objects until now.
			"namePrefix": release.Prefix, "keyPrefix": group + "-", "sameUID": true,
			"labels":   labels.Set{group + "/application.group": group, group + "/application.kind": app.Kind},
			"template": d.template(),
		},
		"fields": []object{
			{"view": ".spec", "backing": ".spec.values"},
			{"view": ".status.conditions", "backing": ".status.conditions"},
			{"view": ".status.observedGeneration", "backing": ".status.observedGeneration"},
			{"view": ".status.version", "backing": ".status.lastAttemptedRevision"},
		},
	}, nil
}

// template is what a new release starts from. Add what else your platform sets on its releases.
func (d definition) template() object {
	install, upgrade := object{}, object{}
	setting := func(name string) string { return d.Annotations["release.cozystack.io/helm-"+name] }
	if timeout := setting("install-timeout"); timeout != "" {
		install["timeout"], upgrade["timeout"] = timeout, timeout
	}
	if timeout := setting("upgrade-timeout"); timeout != "" {
		upgrade["timeout"] = timeout
	}
	if setting("install-disable-wait") == "true" {
		install["disableWait"], upgrade["disableWait"] = true, true
	}
	return object{
		// The definition's labels do not select: a controller may change them, as it does the label of a shard.
		"metadata": object{"labels": labels.Merge(d.Spec.Release.Labels, labels.Set{group + "/application.name": "$(name)"})},
		"spec": object{
			"chartRef": d.Spec.Release.ChartRef, "interval": "5m", "install": install, "upgrade": upgrade,
			"valuesFrom": []object{{"kind": "Secret", "name": "cozystack-values"}},
		},
	}
}

func statusSchema() object {
	text, generation := object{"type": "string"}, object{"type": "integer", "format": "int64"}
	conditions := object{
		"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": []string{"type"},
		"items": object{"type": "object", "required": []string{"type"}, "properties": object{
			"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text, "observedGeneration": generation,
		}},
	}
	status := object{"type": "object", "properties": object{"conditions": conditions, "observedGeneration": generation, "version": text}}
	return object{"type": "object", "properties": object{"status": status}}
}
