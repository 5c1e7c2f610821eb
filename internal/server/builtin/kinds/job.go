package kinds

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var job = Rules{
	Generation:       contentChanged,
	OrphansByDefault: true,
	Default:          edit(defaultJob),
	PrepareCreate:    edit(generateJobSelector),
	Validate:         validate(validateJob),
	Immutable:        []string{"spec.selector", "spec.completionMode", "spec.podFailurePolicy", "spec.backoffLimitPerIndex", "spec.managedBy", "spec.successPolicy"},
	ValidateUpdate:   validatePair(validateJobUpdate),
	Fields:           read(func(j *batchv1.Job) fields.Set { return fields.Set{"status.successful": number(j.Status.Succeeded)} }),
}

func defaultJob(j *batchv1.Job) {
	spec := &j.Spec
	if spec.Parallelism == nil {
		spec.Parallelism = new(int32(1))
		fill(&spec.Completions, new(int32(1)))
	}
	if spec.BackoffLimitPerIndex != nil {
		fill(&spec.BackoffLimit, new(int32(math.MaxInt32)))
	}
	fill(&spec.BackoffLimit, new(int32(6)))
	fill(&spec.CompletionMode, new(batchv1.NonIndexedCompletion))
	fill(&spec.Suspend, new(false))
	fill(&spec.ManualSelector, new(false))
	if spec.PodFailurePolicy != nil {
		fill(&spec.PodReplacementPolicy, new(batchv1.Failed))
		for _, rule := range spec.PodFailurePolicy.Rules {
			for i := range rule.OnPodConditions {
				fill(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
			}
		}
	}
	fill(&spec.PodReplacementPolicy, new(batchv1.TerminatingOrFailed))
	if len(j.Labels) == 0 && spec.Template.Labels != nil {
		// One map on purpose: on a real server the generated labels reach the Job this way.
		j.Labels = spec.Template.Labels
	}
	defaultPodSpec(&spec.Template.Spec)
}

func generatedJobLabels(j *batchv1.Job) map[string]string {
	return map[string]string{
		"job-name": j.Name, batchv1.JobNameLabel: j.Name,
		"controller-uid": string(j.UID), batchv1.ControllerUidLabel: string(j.UID),
	}
}

func generateJobSelector(j *batchv1.Job) {
	if *j.Spec.ManualSelector {
		return
	}
	for key, value := range generatedJobLabels(j) {
		if _, set := j.Spec.Template.Labels[key]; !set {
			j.Spec.Template.Labels = with(j.Spec.Template.Labels, key, value)
		}
	}
	fill(&j.Spec.Selector, &metav1.LabelSelector{})
	if _, set := j.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel]; !set {
		j.Spec.Selector.MatchLabels = with(j.Spec.Selector.MatchLabels, batchv1.ControllerUidLabel, string(j.UID))
	}
}

func validateJob(r *report, j *batchv1.Job) {
	if !*j.Spec.ManualSelector && j.Spec.Selector != nil {
		r.generatedLabels(j)
	}
	r.jobSpec(specPath, &j.Spec)
	r.require(specPath.Child("selector"), j.Spec.Selector != nil)
	r.selects(j.Spec.Selector, &j.Spec.Template)
}

func (r *report) generatedLabels(j *batchv1.Job) {
	path, generated := specPath.Child("template", "metadata", "labels"), generatedJobLabels(j)
	for _, key := range slices.Sorted(maps.Keys(generated)) {
		if value, set := j.Spec.Template.Labels[key]; !set {
			r.add(field.Required(path.Key(key), fmt.Sprintf("must be '%s'", generated[key])))
		} else if value != generated[key] {
			r.invalid(path.Key(key), j.Spec.Template.Labels, fmt.Sprintf("must be '%s'", generated[key]))
		}
	}
	var against report
	against.selects(j.Spec.Selector, &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: generated}})
	if len(against.errs) > 0 {
		r.invalid(specPath.Child("selector"), j.Spec.Selector, "`selector` not auto-generated")
	}
}

func (r *report) jobSpec(path *field.Path, spec *batchv1.JobSpec) {
	r.notNegative(path.Child("parallelism"), spec.Parallelism)
	r.notNegative(path.Child("completions"), spec.Completions)
	r.notNegative(path.Child("backoffLimit"), spec.BackoffLimit)
	r.podTemplate(path.Child("template"), &spec.Template)
	if spec.Template.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		r.add(field.Required(path.Child("template", "spec", "restartPolicy"), `valid values: "OnFailure", "Never"`))
	}
}

func validateJobUpdate(r *report, j, old *batchv1.Job) {
	if *j.Spec.CompletionMode != batchv1.IndexedCompletion {
		r.add(apivalidation.ValidateImmutableField(j.Spec.Completions, old.Spec.Completions, specPath.Child("completions"))...)
	}
	allowed := old.Spec.Template
	if *old.Spec.Suspend && old.Status.StartTime == nil {
		// Where a Job will run may change until it first starts.
		from := j.Spec.Template
		allowed.Labels, allowed.Annotations = from.Labels, from.Annotations
		allowed.Spec.NodeSelector, allowed.Spec.Affinity = from.Spec.NodeSelector, from.Spec.Affinity
		allowed.Spec.Tolerations, allowed.Spec.SchedulingGates = from.Spec.Tolerations, from.Spec.SchedulingGates
	}
	r.add(apivalidation.ValidateImmutableField(j.Spec.Template, allowed, specPath.Child("template"))...)
}

var cronJob = Rules{
	Generation: contentChanged,
	Default: edit(func(c *batchv1.CronJob) {
		fill(&c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		fill(&c.Spec.Suspend, new(false))
		fill(&c.Spec.SuccessfulJobsHistoryLimit, new(int32(3)))
		fill(&c.Spec.FailedJobsHistoryLimit, new(int32(1)))
		defaultPodSpec(&c.Spec.JobTemplate.Spec.Template.Spec)
	}),
	Validate: validate(validateCronJob),
}

func validateCronJob(r *report, c *batchv1.CronJob) {
	path, words := specPath.Child("schedule"), strings.Fields(c.Spec.Schedule)
	if r.require(path, c.Spec.Schedule != "") && len(words) != 5 && !strings.ContainsAny(c.Spec.Schedule, "@=") {
		r.invalid(path, c.Spec.Schedule, fmt.Sprintf("expected exactly 5 fields, found %d: %v", len(words), words))
	}
	oneOf(r, specPath.Child("concurrencyPolicy"), c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	r.jobSpec(specPath.Child("jobTemplate", "spec"), &c.Spec.JobTemplate.Spec)
}
