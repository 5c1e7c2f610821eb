package kinds

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

var ingress = Rules{Generation: contentChanged, Validate: validate(validateIngress)}

func validateIngress(r *report, in *networkingv1.Ingress) {
	if in.Spec.DefaultBackend == nil && len(in.Spec.Rules) == 0 {
		r.invalid(specPath, in.Spec.Rules, "either `defaultBackend` or `rules` must be specified")
	}
	for i, rule := range in.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		paths := specPath.Child("rules").Index(i).Child("http", "paths")
		r.require(paths, len(rule.HTTP.Paths) > 0)
		for j, path := range rule.HTTP.Paths {
			at := paths.Index(j)
			if !r.require(at.Child("pathType"), path.PathType != nil) {
				continue
			}
			mayBeEmpty := *path.PathType == networkingv1.PathTypeImplementationSpecific
			if !strings.HasPrefix(path.Path, "/") && (path.Path != "" || !mayBeEmpty) {
				r.invalid(at.Child("path"), path.Path, "must be an absolute path")
			}
		}
	}
}

var networkPolicy = Rules{Generation: contentChanged, Default: edit(defaultNetworkPolicy)}

func defaultNetworkPolicy(p *networkingv1.NetworkPolicy) {
	if len(p.Spec.PolicyTypes) == 0 {
		p.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(p.Spec.Egress) > 0 {
			p.Spec.PolicyTypes = append(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			fill(&ports[i].Protocol, new(corev1.ProtocolTCP))
		}
	}
	for _, rule := range p.Spec.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range p.Spec.Egress {
		defaultPorts(rule.Ports)
	}
}

var endpointSlice = Rules{
	Generation: compare(func(s, old *discoveryv1.EndpointSlice) bool {
		return contentChanged(s, old) || !same(s.Labels, old.Labels)
	}),
	Default: edit(func(s *discoveryv1.EndpointSlice) {
		for i := range s.Ports {
			fill(&s.Ports[i].Name, new(""))
			fill(&s.Ports[i].Protocol, new(corev1.ProtocolTCP))
		}
	}),
	Immutable: []string{"addressType"},
}
