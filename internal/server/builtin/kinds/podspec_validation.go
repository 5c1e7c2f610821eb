package kinds

import (
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (r *report) podTemplate(path *field.Path, template *corev1.PodTemplateSpec) {
	r.add(metavalidation.ValidateLabels(template.Labels, path.Child("labels"))...)
	r.add(apivalidation.ValidateAnnotations(template.Annotations, path.Child("annotations"))...)
	r.podSpec(path.Child("spec"), &template.Spec)
	r.forbid(path.Child("spec", "ephemeralContainers"), len(template.Spec.EphemeralContainers) > 0, "ephemeral containers not allowed in pod template")
}

func (r *report) podSpec(path *field.Path, spec *corev1.PodSpec) {
	volumes := r.volumes(path.Child("volumes"), spec.Volumes)
	r.require(path.Child("containers"), len(spec.Containers) > 0)
	names := map[string]bool{}
	for i := range spec.Containers {
		r.container(path.Child("containers").Index(i), &spec.Containers[i], names, volumes)
	}
	for i := range spec.InitContainers {
		r.container(path.Child("initContainers").Index(i), &spec.InitContainers[i], names, volumes)
	}
	oneOf(r, path.Child("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	oneOf(r, path.Child("dnsPolicy"), spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	r.add(metavalidation.ValidateLabels(spec.NodeSelector, path.Child("nodeSelector"))...)
	if spec.ServiceAccountName != "" {
		r.invalid(path.Child("serviceAccountName"), spec.ServiceAccountName, validation.IsDNS1123Subdomain(spec.ServiceAccountName)...)
	}
}

func (r *report) dnsLabel(path *field.Path, name string) {
	if r.require(path, name != "") {
		r.invalid(path, name, validation.IsDNS1123Label(name)...)
	}
}

// chosen returns the JSON names of a union's members that are set, in the order of its fields.
func chosen(union any) []string {
	var names []string
	value := reflect.ValueOf(union)
	for i := range value.NumField() {
		if member := value.Field(i); member.Kind() == reflect.Pointer && !member.IsNil() {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// volumes returns the names of the valid volumes, which are those that a container may mount.
func (r *report) volumes(path *field.Path, volumes []corev1.Volume) map[string]bool {
	valid := map[string]bool{}
	for i, volume := range volumes {
		at, before := path.Index(i), len(r.errs)
		r.volumeSource(at, volume.VolumeSource)
		r.dnsLabel(at.Child("name"), volume.Name)
		if valid[volume.Name] {
			r.add(field.Duplicate(at.Child("name"), volume.Name))
		}
		if len(r.errs) == before {
			valid[volume.Name] = true
		}
	}
	return valid
}

func (r *report) volumeSource(path *field.Path, source corev1.VolumeSource) {
	// The server looks at emptyDir first, and blames each source after the first that it finds.
	others := source
	others.EmptyDir = nil
	extra := chosen(others)
	if source.EmptyDir == nil && len(extra) > 0 {
		extra = extra[1:]
	}
	for _, name := range extra {
		r.add(field.Forbidden(path.Child(name), "may not specify more than 1 volume type"))
	}
	switch {
	case source.EmptyDir != nil:
	case source.HostPath != nil:
		r.require(path.Child("hostPath", "path"), source.HostPath.Path != "")
	case source.Secret != nil:
		r.require(path.Child("secret", "secretName"), source.Secret.SecretName != "")
	case source.PersistentVolumeClaim != nil:
		r.require(path.Child("persistentVolumeClaim", "claimName"), source.PersistentVolumeClaim.ClaimName != "")
	case source.ConfigMap != nil:
		r.require(path.Child("configMap", "name"), source.ConfigMap.Name != "")
	}
}

func (r *report) container(path *field.Path, c *corev1.Container, names, volumes map[string]bool) {
	r.dnsLabel(path.Child("name"), c.Name)
	r.require(path.Child("image"), c.Image != "")
	oneOf(r, path.Child("terminationMessagePolicy"), c.TerminationMessagePolicy, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	r.containerPorts(path.Child("ports"), c.Ports)
	for i, env := range c.Env {
		r.env(path.Child("env").Index(i), env)
	}
	r.mounts(path.Child("volumeMounts"), c.VolumeMounts, volumes)
	oneOf(r, path.Child("imagePullPolicy"), c.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	for name, request := range c.Resources.Requests {
		if limit, limited := c.Resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			r.invalid(path.Child("resources", "requests"), request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String()))
		}
	}
	r.unique(path.Child("name"), names, c.Name)
	r.probe(path.Child("livenessProbe"), c.LivenessProbe)
	r.probe(path.Child("readinessProbe"), c.ReadinessProbe)
	r.probe(path.Child("startupProbe"), c.StartupProbe)
	if c.Lifecycle != nil {
		r.hook(path.Child("lifecycle", "postStart"), c.Lifecycle.PostStart)
		r.hook(path.Child("lifecycle", "preStop"), c.Lifecycle.PreStop)
	}
}

func (r *report) containerPorts(path *field.Path, ports []corev1.ContainerPort) {
	names := map[string]bool{}
	for i, port := range ports {
		at := path.Index(i)
		if port.Name != "" {
			r.invalid(at.Child("name"), port.Name, validation.IsValidPortName(port.Name)...)
			r.unique(at.Child("name"), names, port.Name)
		}
		if r.require(at.Child("containerPort"), port.ContainerPort != 0) {
			r.port(at.Child("containerPort"), intstr.FromInt32(port.ContainerPort))
		}
		r.protocol(at.Child("protocol"), port.Protocol)
	}
}

func (r *report) protocol(path *field.Path, protocol corev1.Protocol) {
	oneOf(r, path, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
}

func (r *report) port(path *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.String {
		r.invalid(path, port.StrVal, validation.IsValidPortName(port.StrVal)...)
		return
	}
	r.invalid(path, port.IntVal, validation.IsValidPortNum(port.IntValue())...)
}

func (r *report) env(path *field.Path, env corev1.EnvVar) {
	if r.require(path.Child("name"), env.Name != "") {
		r.invalid(path.Child("name"), env.Name, validation.IsRelaxedEnvVarName(env.Name)...)
	}
	if env.ValueFrom == nil {
		return
	}
	path = path.Child("valueFrom")
	if ref := env.ValueFrom.FieldRef; ref != nil {
		r.require(path.Child("fieldRef", "fieldPath"), ref.FieldPath != "")
	}
	if ref := env.ValueFrom.ConfigMapKeyRef; ref != nil {
		r.keyRef(path.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := env.ValueFrom.SecretKeyRef; ref != nil {
		r.keyRef(path.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	switch sources := len(chosen(*env.ValueFrom)); {
	case sources == 0:
		r.invalid(path, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case env.Value != "":
		r.invalid(path, "", "may not be specified when `value` is not empty")
	case sources > 1:
		r.invalid(path, "", "may not have more than one field specified at a time")
	}
}

func (r *report) keyRef(path *field.Path, name, key string) {
	r.invalid(path.Child("name"), name, validation.IsDNS1123Subdomain(name)...)
	r.require(path.Child("key"), key != "")
}

func (r *report) mounts(path *field.Path, mounts []corev1.VolumeMount, volumes map[string]bool) {
	paths := map[string]bool{}
	for i, mount := range mounts {
		at := path.Index(i)
		r.require(at.Child("name"), mount.Name != "")
		if !volumes[mount.Name] {
			r.add(field.NotFound(at.Child("name"), mount.Name))
		}
		r.require(at.Child("mountPath"), mount.MountPath != "")
		if paths[mount.MountPath] {
			r.invalid(at.Child("mountPath"), mount.MountPath, "must be unique")
		}
		paths[mount.MountPath] = true
	}
}

func (r *report) probe(path *field.Path, probe *corev1.Probe) {
	if probe == nil {
		return
	}
	switch r.handler(path, chosen(probe.ProbeHandler)) {
	case "httpGet":
		r.port(path.Child("httpGet", "port"), probe.HTTPGet.Port)
	case "tcpSocket":
		r.port(path.Child("tcpSocket", "port"), probe.TCPSocket.Port)
	case "exec":
		r.require(path.Child("exec", "command"), len(probe.Exec.Command) > 0)
	}
}

func (r *report) hook(path *field.Path, hook *corev1.LifecycleHandler) {
	if hook != nil {
		r.handler(path, chosen(*hook))
	}
}

// handler demands exactly one handler, and returns the first.
func (r *report) handler(path *field.Path, handlers []string) string {
	if len(handlers) == 0 {
		r.add(field.Required(path, "must specify a handler type"))
		return ""
	}
	for _, name := range handlers[1:] {
		r.add(field.Forbidden(path.Child(name), "may not specify more than 1 handler type"))
	}
	return handlers[0]
}
