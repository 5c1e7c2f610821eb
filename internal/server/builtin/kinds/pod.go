package kinds

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var pod = Rules{
	Generation:     contentChanged,
	ReturnsDeleted: true,
	GracePeriod:    podGracePeriod,
	StatusIgnores:  []string{"ownerReferences"},
	Parts: map[string]func(into, from runtime.Object){
		"ephemeralcontainers": editPair(func(into, from *corev1.Pod) { into.Spec.EphemeralContainers = from.Spec.EphemeralContainers }),
		"resize":              editPair(resizePod),
	},
	Default: edit(defaultPod),
	PrepareCreate: edit(func(p *corev1.Pod) {
		p.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(&p.Spec)}
	}),
	PrepareStatus:  editPair(func(p, old *corev1.Pod) { fill(&p.Status.QOSClass, old.Status.QOSClass) }),
	Validate:       validate(func(r *report, p *corev1.Pod) { r.podSpec(specPath, &p.Spec) }),
	ValidateUpdate: validatePair(validatePodUpdate),
	Fields:         read(podFields),
	Columns:        []string{"Ready", "Status", "Restarts"},
	Cells:          read(podCells),
}

var podTemplate = Rules{
	Generation:     contentChanged,
	ReturnsDeleted: true,
	Default:        edit(func(t *corev1.PodTemplate) { defaultPodSpec(&t.Template.Spec) }),
	Validate:       validate(func(r *report, t *corev1.PodTemplate) { r.podTemplate(field.NewPath("template"), &t.Template) }),
}

// defaultPod has the defaults that a Pod gets and a template does not.
func defaultPod(p *corev1.Pod) {
	defaultPodSpec(&p.Spec)
	fill(&p.Spec.EnableServiceLinks, new(true))
	for _, c := range containers(&p.Spec) {
		for name, limit := range c.Resources.Limits {
			if _, requested := c.Resources.Requests[name]; !requested {
				c.Resources.Requests = with(c.Resources.Requests, name, limit.DeepCopy())
			}
		}
		for i := range c.Ports {
			if p.Spec.HostNetwork {
				fill(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	}
	switch status := &p.Status; {
	case status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP):
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	case len(status.PodIPs) > 0:
		status.PodIP = status.PodIPs[0].IP
	}
}

// with sets a key of a map that may be nil.
func with[M ~map[K]V, K comparable, V any](m M, key K, value V) M {
	if m == nil {
		m = M{}
	}
	m[key] = value
	return m
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	asksForAny, guaranteed := false, true
	for _, c := range containers(spec) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			asksForAny = asksForAny || !request.IsZero() || !limit.IsZero()
			guaranteed = guaranteed && !limit.IsZero() && request.Cmp(limit) == 0
		}
	}
	switch {
	case !asksForAny:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}

func resizePod(into, from *corev1.Pod) {
	sources := containers(&from.Spec)
	for _, c := range containers(&into.Spec) {
		if i := slices.IndexFunc(sources, func(s *corev1.Container) bool { return s.Name == c.Name }); i >= 0 {
			c.Resources, c.ResizePolicy = sources[i].Resources, sources[i].ResizePolicy
		}
	}
}

// podGracePeriod leaves a running Pod on a node for its kubelet to remove.
func podGracePeriod(obj runtime.Object, options *metav1.DeleteOptions) {
	p := obj.(*corev1.Pod)
	fill(&options.GracePeriodSeconds, p.Spec.TerminationGracePeriodSeconds)
	if p.Spec.NodeName == "" || p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded {
		options.GracePeriodSeconds = new(int64(0))
	}
}

func validatePodUpdate(r *report, p, old *corev1.Pod) {
	const sameContainers = "pod updates may not add or remove containers"
	switch {
	case len(p.Spec.Containers) != len(old.Spec.Containers):
		r.add(field.Forbidden(specPath.Child("containers"), sameContainers))
		return
	case len(p.Spec.InitContainers) != len(old.Spec.InitContainers):
		r.add(field.Forbidden(specPath.Child("initContainers"), sameContainers))
		return
	}
	for _, toleration := range old.Spec.Tolerations {
		if !slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			r.add(field.Forbidden(specPath.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds"))
			break
		}
	}
	rest, oldContainers := p.Spec.DeepCopy(), containers(&old.Spec)
	for i, c := range containers(rest) {
		c.Image = oldContainers[i].Image
	}
	rest.ActiveDeadlineSeconds, rest.Tolerations = old.Spec.ActiveDeadlineSeconds, old.Spec.Tolerations
	rest.SchedulingGates = old.Spec.SchedulingGates
	if len(old.Spec.SchedulingGates) > 0 {
		rest.NodeSelector, rest.Affinity = old.Spec.NodeSelector, old.Spec.Affinity
	}
	r.forbid(specPath, !same(*rest, old.Spec), "pod updates may not change fields other than `spec.containers[*].image`,"+
		"`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"+
		"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)")
}

func podFields(p *corev1.Pod) fields.Set {
	return fields.Set{
		"spec.nodeName":            p.Spec.NodeName,
		"spec.restartPolicy":       string(p.Spec.RestartPolicy),
		"spec.schedulerName":       p.Spec.SchedulerName,
		"spec.serviceAccountName":  p.Spec.ServiceAccountName,
		"spec.hostNetwork":         strconv.FormatBool(p.Spec.HostNetwork),
		"status.phase":             string(p.Status.Phase),
		"status.podIP":             p.Status.PodIP,
		"status.nominatedNodeName": p.Status.NominatedNodeName,
	}
}

func podCells(p *corev1.Pod) []string {
	var ready, restarts int32
	for _, status := range p.Status.ContainerStatuses {
		restarts += status.RestartCount
		if status.Ready {
			ready++
		}
	}
	phase := string(p.Status.Phase)
	if p.DeletionTimestamp != nil {
		phase = "Terminating"
	}
	return []string{fmt.Sprintf("%d/%d", ready, len(p.Spec.Containers)), phase, number(restarts)}
}

func number[T int | int32](n T) string { return strconv.Itoa(int(n)) }
