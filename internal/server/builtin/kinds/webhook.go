package kinds

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/util/webhook"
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
	Validate: validate(func(r *report, c *admissionv1.ValidatingWebhookConfiguration) {
		for i, w := range c.Webhooks {
			r.webhook(field.NewPath("webhooks").Index(i), w.Name, w.ClientConfig, w.SideEffects, w.AdmissionReviewVersions)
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
	Validate: validate(func(r *report, c *admissionv1.MutatingWebhookConfiguration) {
		for i, w := range c.Webhooks {
			r.webhook(field.NewPath("webhooks").Index(i), w.Name, w.ClientConfig, w.SideEffects, w.AdmissionReviewVersions)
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

func (r *report) webhook(
	path *field.Path, name string, client admissionv1.WebhookClientConfig, effects *admissionv1.SideEffectClass, versions []string,
) {
	r.add(validation.IsFullyQualifiedName(path.Child("name"), name)...)
	r.require(path.Child("admissionReviewVersions"), len(versions) > 0)
	if r.require(path.Child("sideEffects"), effects != nil) {
		oneOf(r, path.Child("sideEffects"), *effects, admissionv1.SideEffectClassNone, admissionv1.SideEffectClassNoneOnDryRun)
	}
	switch path := path.Child("clientConfig"); {
	case (client.URL == nil) == (client.Service == nil):
		r.add(field.Required(path, "exactly one of url or service is required"))
	case client.URL != nil:
		r.add(webhook.ValidateWebhookURL(path.Child("url"), *client.URL, true)...)
	default:
		service := client.Service
		r.add(webhook.ValidateWebhookService(path.Child("service"), service.Namespace, service.Name, service.Path, *service.Port)...)
	}
}
