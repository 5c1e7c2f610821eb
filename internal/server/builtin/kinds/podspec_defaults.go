package kinds

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func defaultPodSpec(spec *corev1.PodSpec) {
	fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&spec.SecurityContext, &corev1.PodSecurityContext{})
	fill(&spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	alias := &spec.DeprecatedServiceAccount //nolint:staticcheck // The server keeps the two names equal.
	fill(&spec.ServiceAccountName, *alias)
	*alias = spec.ServiceAccountName
	for _, container := range containers(spec) {
		defaultContainer(container)
	}
	for i := range spec.EphemeralContainers {
		defaultContainer((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon))
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	roundResources(spec.Overhead)
}

// containers returns the init containers and the others.
func containers(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func defaultContainer(c *corev1.Container) {
	fill(&c.ImagePullPolicy, pullPolicy(c.Image))
	fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		fill(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil {
			defaultFieldRef(env.ValueFrom.FieldRef)
		}
	}
	roundResources(c.Resources.Limits)
	roundResources(c.Resources.Requests)
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		defaultProbe(probe)
	}
	if c.Lifecycle == nil {
		return
	}
	for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
		if hook != nil {
			defaultHTTPGet(hook.HTTPGet)
		}
	}
}

// pullPolicy is Always for the tag "latest", which an image with neither tag nor digest has.
func pullPolicy(image string) corev1.PullPolicy {
	name, _, hasDigest := strings.Cut(image, "@")
	repository, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	parses := repository != "" && repository == strings.ToLower(repository) && !strings.ContainsAny(image, " ${}")
	if parses && (tag == "latest" || !hasTag && !hasDigest) {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultProbe(probe *corev1.Probe) {
	if probe == nil {
		return
	}
	fill(&probe.TimeoutSeconds, 1)
	fill(&probe.PeriodSeconds, 10)
	fill(&probe.SuccessThreshold, 1)
	fill(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		fill(&probe.GRPC.Service, new(""))
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		fill(&ref.APIVersion, "v1")
	}
}

func roundResources(list corev1.ResourceList) {
	for name, quantity := range list {
		quantity.RoundUp(resource.Milli)
		list[name] = quantity
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	const fileMode int32 = 0o644
	fill(v, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	if v.HostPath != nil {
		fill(&v.HostPath.Type, new(corev1.HostPathUnset))
	}
	if v.Secret != nil {
		fill(&v.Secret.DefaultMode, new(fileMode))
	}
	if v.ConfigMap != nil {
		fill(&v.ConfigMap.DefaultMode, new(fileMode))
	}
	if v.DownwardAPI != nil {
		fill(&v.DownwardAPI.DefaultMode, new(fileMode))
		defaultDownwardFiles(v.DownwardAPI.Items)
	}
	if v.Projected != nil {
		fill(&v.Projected.DefaultMode, new(fileMode))
		defaultProjections(v.Projected.Sources)
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		defaultClaimSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
	}
}

func defaultProjections(sources []corev1.VolumeProjection) {
	for _, source := range sources {
		if source.DownwardAPI != nil {
			defaultDownwardFiles(source.DownwardAPI.Items)
		}
		if source.ServiceAccountToken != nil {
			fill(&source.ServiceAccountToken.ExpirationSeconds, new(int64(3600)))
		}
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}
