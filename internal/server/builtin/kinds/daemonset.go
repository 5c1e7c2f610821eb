package kinds

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var daemonSet = Rules{
	Generation:    contentChanged,
	Default:       edit(defaultDaemonSet),
	PrepareCreate: edit(func(d *appsv1.DaemonSet) { setTemplateGeneration(d, max(templateGeneration(d), 1)) }),
	PrepareUpdate: editPair(func(d, old *appsv1.DaemonSet) {
		generation := templateGeneration(old)
		if !same(d.Spec.Template, old.Spec.Template) {
			generation++
		}
		setTemplateGeneration(d, generation)
	}),
	PrepareStatus: editPair(func(d, old *appsv1.DaemonSet) { setTemplateGeneration(d, templateGeneration(old)) }),
	Validate: validate(func(r *report, d *appsv1.DaemonSet) {
		r.selector("daemonset", d.Spec.Selector, &d.Spec.Template)
		r.runningTemplate(&d.Spec.Template)
	}),
	Immutable: []string{"spec.selector"},
}

func defaultDaemonSet(d *appsv1.DaemonSet) {
	fill(&d.Spec.RevisionHistoryLimit, new(int32(10)))
	strategy := &d.Spec.UpdateStrategy
	fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fill(&strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
		fill(&strategy.RollingUpdate.MaxUnavailable, new(intstr.FromInt32(1)))
		fill(&strategy.RollingUpdate.MaxSurge, new(intstr.FromInt32(0)))
	}
	defaultPodSpec(&d.Spec.Template.Spec)
	setTemplateGeneration(d, templateGeneration(d))
}

// templateGeneration reads a field that the server has only internally, and always shows as an annotation.
func templateGeneration(d *appsv1.DaemonSet) int64 {
	generation, _ := strconv.ParseInt(d.Annotations[appsv1.DeprecatedTemplateGeneration], 10, 64)
	return generation
}

func setTemplateGeneration(d *appsv1.DaemonSet, generation int64) {
	d.Annotations = with(d.Annotations, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(generation, 10))
}
