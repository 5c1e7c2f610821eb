package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var deployment = Rules{
	// Annotations count because the controller copies them to ReplicaSets.
	Generation: compare(func(d, old *appsv1.Deployment) bool {
		return !same(d.Spec, old.Spec) || !same(d.Annotations, old.Annotations)
	}),
	StatusIgnores: []string{"labels"},
	Scale:         read(func(d *appsv1.Deployment) Scale { return Scale{d.Spec.Replicas, d.Status.Replicas, d.Spec.Selector} }),
	Default:       edit(defaultDeployment),
	Validate:      validate(validateDeployment),
	Immutable:     []string{"spec.selector"},
	Columns:       []string{"Ready", "Up-to-date", "Available"},
	Cells: read(func(d *appsv1.Deployment) []string {
		return []string{number(d.Status.ReadyReplicas) + "/" + number(*d.Spec.Replicas), number(d.Status.UpdatedReplicas), number(d.Status.AvailableReplicas)}
	}),
}

func defaultDeployment(d *appsv1.Deployment) {
	fill(&d.Spec.Replicas, new(int32(1)))
	fill(&d.Spec.RevisionHistoryLimit, new(int32(10)))
	fill(&d.Spec.ProgressDeadlineSeconds, new(int32(600)))
	strategy := &d.Spec.Strategy
	fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fill(&strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		fill(&strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
		fill(&strategy.RollingUpdate.MaxSurge, new(intstr.FromString("25%")))
	}
	defaultPodSpec(&d.Spec.Template.Spec)
}

func validateDeployment(r *report, d *appsv1.Deployment) {
	r.notNegative(specPath.Child("replicas"), d.Spec.Replicas)
	r.replicatedPods("deployment", d.Spec.Selector, &d.Spec.Template)
	path := specPath.Child("strategy")
	switch strategy := d.Spec.Strategy; strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		r.forbid(path.Child("rollingUpdate"), strategy.RollingUpdate != nil, "may not be specified when strategy `type` is 'Recreate'")
	case appsv1.RollingUpdateDeploymentStrategyType:
		if isZero(strategy.RollingUpdate.MaxUnavailable) && isZero(strategy.RollingUpdate.MaxSurge) {
			r.invalid(path.Child("rollingUpdate", "maxUnavailable"), strategy.RollingUpdate.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	default:
		r.add(field.NotSupported(path, strategy, []string{"Recreate", "RollingUpdate"}))
	}
	r.notNegative(specPath.Child("minReadySeconds"), &d.Spec.MinReadySeconds)
	r.notNegative(specPath.Child("revisionHistoryLimit"), d.Spec.RevisionHistoryLimit)
	if *d.Spec.ProgressDeadlineSeconds <= d.Spec.MinReadySeconds {
		r.invalid(specPath.Child("progressDeadlineSeconds"), *d.Spec.ProgressDeadlineSeconds, "must be greater than minReadySeconds")
	}
}

func isZero(amount *intstr.IntOrString) bool {
	return amount.String() == "0" || amount.String() == "0%"
}

// replicatedPods checks the selector and the template of a kind that keeps Pods running.
func (r *report) replicatedPods(kind string, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	r.require(specPath.Child("selector"), selector != nil)
	r.selector(kind, selector, template)
	r.runningTemplate(template)
}

func (r *report) selector(kind string, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	path := specPath.Child("selector")
	r.add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)...)
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		r.invalid(path, selector, "empty selector is invalid for "+kind)
	}
	r.selects(selector, template)
}

func (r *report) selects(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil && !parsed.Matches(labels.Set(template.Labels)) {
		r.invalid(specPath.Child("template", "metadata", "labels"), template.Labels, "`selector` does not match template `labels`")
	}
}

func (r *report) runningTemplate(template *corev1.PodTemplateSpec) {
	path := specPath.Child("template")
	r.podTemplate(path, template)
	oneOf(r, path.Child("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
}

var replicaSet = Rules{
	Generation: contentChanged,
	Scale:      read(func(s *appsv1.ReplicaSet) Scale { return Scale{s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector} }),
	Default: edit(func(s *appsv1.ReplicaSet) {
		fill(&s.Spec.Replicas, new(int32(1)))
		defaultPodSpec(&s.Spec.Template.Spec)
	}),
	Validate: validate(func(r *report, s *appsv1.ReplicaSet) {
		r.notNegative(specPath.Child("replicas"), s.Spec.Replicas)
		r.replicatedPods("deployment", s.Spec.Selector, &s.Spec.Template)
	}),
	Immutable: []string{"spec.selector"},
	Fields:    read(func(s *appsv1.ReplicaSet) fields.Set { return fields.Set{"status.replicas": number(s.Status.Replicas)} }),
	Columns:   []string{"Desired", "Current", "Ready"},
	Cells: read(func(s *appsv1.ReplicaSet) []string {
		return []string{number(*s.Spec.Replicas), number(s.Status.Replicas), number(s.Status.ReadyReplicas)}
	}),
}

var replicationController = Rules{
	Generation:       contentChanged,
	OrphansByDefault: true,
	Scale: read(func(c *corev1.ReplicationController) Scale {
		return Scale{c.Spec.Replicas, c.Status.Replicas, &metav1.LabelSelector{MatchLabels: c.Spec.Selector}}
	}),
	Default: edit(defaultReplicationController),
	Validate: validate(func(r *report, c *corev1.ReplicationController) {
		r.require(specPath.Child("selector"), len(c.Spec.Selector) > 0)
		if r.require(specPath.Child("template"), c.Spec.Template != nil) {
			r.selects(&metav1.LabelSelector{MatchLabels: c.Spec.Selector}, c.Spec.Template)
			r.runningTemplate(c.Spec.Template)
		}
	}),
}

func defaultReplicationController(c *corev1.ReplicationController) {
	fill(&c.Spec.Replicas, new(int32(1)))
	if c.Spec.Template == nil {
		return
	}
	defaultPodSpec(&c.Spec.Template.Spec)
	if len(c.Spec.Selector) == 0 {
		c.Spec.Selector = c.Spec.Template.Labels
	}
	if len(c.Labels) == 0 {
		c.Labels = c.Spec.Template.Labels
	}
}
