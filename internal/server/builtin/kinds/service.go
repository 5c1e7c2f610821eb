package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var service = Rules{
	CreateOnUpdate: true,
	ReturnsDeleted: true,
	Default:        edit(defaultService),
	PrepareUpdate:  editPair(dropFieldsOfOldType),
	ValidName:      apivalidation.NameIsDNS1035Label,
	Validate:       validate(validateService),
	ValidateUpdate: validatePair(func(r *report, s, old *corev1.Service) {
		if hasClusterIP(s) && hasClusterIP(old) && old.Spec.ClusterIP != "" && s.Spec.ClusterIP != old.Spec.ClusterIP {
			r.invalid(specPath.Child("clusterIPs").Index(0), s.Spec.ClusterIPs, "may not change once set")
		}
	}),
	Fields: read(func(s *corev1.Service) fields.Set {
		return fields.Set{"spec.clusterIP": s.Spec.ClusterIP, "spec.type": string(s.Spec.Type)}
	}),
	Columns: []string{"Type", "Cluster-IP", "Port(s)"},
	Cells:   read(serviceCells),
}

func hasClusterIP(s *corev1.Service) bool   { return s.Spec.Type != corev1.ServiceTypeExternalName }
func isHeadless(s *corev1.Service) bool     { return s.Spec.ClusterIP == corev1.ClusterIPNone }
func isLoadBalancer(s *corev1.Service) bool { return s.Spec.Type == corev1.ServiceTypeLoadBalancer }

func hasNodePorts(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(s)
}

func hasHealthCheckPort(s *corev1.Service) bool {
	return isLoadBalancer(s) && s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func isExternal(s *corev1.Service) bool {
	return hasNodePorts(s) || s.Spec.Type == corev1.ServiceTypeClusterIP && len(s.Spec.ExternalIPs) > 0
}

func defaultService(s *corev1.Service) {
	spec := &s.Spec
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		fill(&spec.SessionAffinityConfig, &corev1.SessionAffinityConfig{})
		fill(&spec.SessionAffinityConfig.ClientIP, &corev1.ClientIPConfig{})
		fill(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, new(corev1.DefaultClientIPServiceAffinitySeconds))
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if isExternal(s) {
		fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if hasClusterIP(s) {
		fill(&spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
	}
	if !isLoadBalancer(s) {
		return
	}
	fill(&spec.AllocateLoadBalancerNodePorts, new(true))
	for i := range s.Status.LoadBalancer.Ingress {
		if ingress := &s.Status.LoadBalancer.Ingress[i]; ingress.IP != "" {
			fill(&ingress.IPMode, new(corev1.LoadBalancerIPModeVIP))
		}
	}
}

// dropFieldsOfOldType clears what only the old type allowed, unless the same write changed it.
func dropFieldsOfOldType(s, old *corev1.Service) {
	spec, was := &s.Spec, &old.Spec
	if hasClusterIP(old) && !hasClusterIP(s) {
		dropIfSame(&spec.ClusterIP, was.ClusterIP)
		dropIfSame(&spec.ClusterIPs, was.ClusterIPs)
		dropIfSame(&spec.IPFamilies, was.IPFamilies)
		dropIfSame(&spec.IPFamilyPolicy, was.IPFamilyPolicy)
		dropIfSame(&spec.InternalTrafficPolicy, was.InternalTrafficPolicy)
	}
	if hasNodePorts(old) && !hasNodePorts(s) && nodePorts(old).IsSuperset(nodePorts(s)) {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if hasHealthCheckPort(old) && !hasHealthCheckPort(s) {
		dropIfSame(&spec.HealthCheckNodePort, was.HealthCheckNodePort)
	}
	if isExternal(old) && !isExternal(s) {
		dropIfSame(&spec.ExternalTrafficPolicy, was.ExternalTrafficPolicy)
	}
	if isLoadBalancer(old) && !isLoadBalancer(s) {
		dropIfSame(&spec.AllocateLoadBalancerNodePorts, was.AllocateLoadBalancerNodePorts)
		dropIfSame(&spec.LoadBalancerClass, was.LoadBalancerClass)
		s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
}

func dropIfSame[T any](value *T, old T) {
	if same(*value, old) {
		var empty T
		*value = empty
	}
}

func validateService(r *report, s *corev1.Service) {
	spec := &s.Spec
	headless := slices.Equal(spec.ClusterIPs, []string{corev1.ClusterIPNone})
	r.require(specPath.Child("ports"), len(spec.Ports) > 0 || headless || !hasClusterIP(s))
	if headless && hasNodePorts(s) {
		r.invalid(specPath.Child("clusterIPs").Index(0), spec.ClusterIP, fmt.Sprintf("may not be set to 'None' for %s services", spec.Type))
	}
	if !hasClusterIP(s) {
		r.forbid(specPath.Child("clusterIPs"), len(spec.ClusterIPs) > 0, "may not be set for ExternalName services")
		r.require(specPath.Child("externalName"), spec.ExternalName != "")
	} else if spec.ClusterIP != "" && !isHeadless(s) {
		r.add(validation.IsValidIPForLegacyField(specPath.Child("clusterIPs").Index(0), spec.ClusterIP, false, nil)...)
	}
	// Only a create through the status subresource, which assigns nothing, can lack these two.
	r.require(specPath.Child("clusterIPs"), len(spec.ClusterIPs) > 0 || spec.ClusterIP == "" || !hasClusterIP(s))
	r.require(specPath.Child("healthCheckNodePort"), spec.HealthCheckNodePort != 0 || !hasHealthCheckPort(s))
	r.servicePorts(specPath.Child("ports"), s)
	r.add(metavalidation.ValidateLabels(spec.Selector, specPath.Child("selector"))...)
	oneOf(r, specPath.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	oneOf(r, specPath.Child("type"), spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	r.forbid(specPath.Child("allocateLoadBalancerNodePorts"), spec.AllocateLoadBalancerNodePorts != nil && !isLoadBalancer(s),
		"may only be used when `type` is 'LoadBalancer'")
	if spec.ExternalTrafficPolicy != "" && !isExternal(s) {
		r.invalid(specPath.Child("externalTrafficPolicy"), spec.ExternalTrafficPolicy, "may only be set for externally-accessible services")
	}
}

func (r *report) servicePorts(path *field.Path, s *corev1.Service) {
	names, numbers := map[string]bool{}, map[corev1.ServicePort]bool{}
	for i, port := range s.Spec.Ports {
		at := path.Index(i)
		if len(s.Spec.Ports) > 1 || port.Name != "" {
			r.dnsLabel(at.Child("name"), port.Name)
		}
		if port.Name != "" {
			r.unique(at.Child("name"), names, port.Name)
		}
		r.port(at.Child("port"), intstr.FromInt32(port.Port))
		r.protocol(at.Child("protocol"), port.Protocol)
		r.port(at.Child("targetPort"), port.TargetPort)
		r.forbid(at.Child("nodePort"), port.NodePort != 0 && s.Spec.Type == corev1.ServiceTypeClusterIP, "may not be used when `type` is 'ClusterIP'")
		key := corev1.ServicePort{Port: port.Port, Protocol: port.Protocol}
		if numbers[key] {
			r.add(field.Duplicate(at, key))
		}
		numbers[key] = true
	}
}

func serviceCells(s *corev1.Service) []string {
	ports := make([]string, len(s.Spec.Ports))
	for i, port := range s.Spec.Ports {
		ports[i] = number(port.Port)
		if port.NodePort != 0 {
			ports[i] += ":" + number(port.NodePort)
		}
		ports[i] += "/" + string(port.Protocol)
	}
	return []string{string(s.Spec.Type), cmp.Or(s.Spec.ClusterIP, "<none>"), cmp.Or(strings.Join(ports, ","), "<none>")}
}

var endpoints = Rules{
	CreateOnUpdate: true,
	Default: edit(func(e *corev1.Endpoints) { //nolint:staticcheck // The kind is deprecated, and still served.
		for _, subset := range e.Subsets {
			for i := range subset.Ports {
				fill(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		}
	}),
}
