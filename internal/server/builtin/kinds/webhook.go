package kinds

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var validatingWebhooks = Rules{
	Generation:           contentChanged,
	NeedsResourceVersion: true,
	Default: edit(func(c *admissionv1.ValidatingWebhookConfiguration) {
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			defaultWebhookCall(&w.FailurePolicy, &w.TimeoutSeconds, w.ClientConfig.Service)
			defaultWebhookMatch(&w.MatchPolicy, &w.NamespaceSelector, &w.ObjectSelector, w.Rules)
		}
	}),
}

var mutatingWebhooks = Rules{
	Generation:           contentChanged,
	NeedsResourceVersion: true,
	Default: edit(func(c *admissionv1.MutatingWebhookConfiguration) {
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			defaultWebhookCall(&w.FailurePolicy, &w.TimeoutSeconds, w.ClientConfig.Service)
			defaultWebhookMatch(&w.MatchPolicy, &w.NamespaceSelector, &w.ObjectSelector, w.Rules)
			fill(&w.ReinvocationPolicy, new(admissionv1.NeverReinvocationPolicy))
		}
	}),
}

func defaultWebhookCall(failure **admissionv1.FailurePolicyType, timeout **int32, service *admissionv1.ServiceReference) {
	fill(failure, new(admissionv1.Fail))
	fill(timeout, new(int32(10)))
	if service != nil {
		fill(&service.Port, new(int32(443)))
	}
}

func defaultWebhookMatch(policy **admissionv1.MatchPolicyType, namespaces, objects **metav1.LabelSelector, rules []admissionv1.RuleWithOperations) {
	fill(policy, new(admissionv1.Equivalent))
	fill(namespaces, &metav1.LabelSelector{})
	fill(objects, &metav1.LabelSelector{})
	for i := range rules {
		fill(&rules[i].Scope, new(admissionv1.AllScopes))
	}
}
