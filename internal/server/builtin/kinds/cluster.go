package kinds

import (
	"slices"
	"strconv"

	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var namespace = Rules{
	ReturnsDeleted: true,
	Parts: map[string]func(into, from runtime.Object){
		"finalize": editPair(func(into, from *corev1.Namespace) { into.Spec.Finalizers = from.Spec.Finalizers }),
	},
	Default: edit(defaultNamespace),
	PrepareCreate: edit(func(n *corev1.Namespace) {
		defaultNamespace(n) // a generated name is known only now
		if !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
			n.Spec.Finalizers = append(n.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
	}),
	PrepareUpdate: editPair(func(n, old *corev1.Namespace) { n.Spec.Finalizers = old.Spec.Finalizers }),
	ValidName:     apivalidation.ValidateNamespaceName,
	Fields:        read(func(n *corev1.Namespace) fields.Set { return fields.Set{"status.phase": string(n.Status.Phase)} }),
	Columns:       []string{"Status"},
	Cells:         read(func(n *corev1.Namespace) []string { return []string{string(n.Status.Phase)} }),
}

func defaultNamespace(n *corev1.Namespace) {
	fill(&n.Status.Phase, corev1.NamespaceActive)
	if n.Name != "" {
		n.Labels = with(n.Labels, corev1.LabelMetadataName, n.Name)
	}
}

var node = Rules{
	CreateKeepsStatus: true,
	Default: edit(func(n *corev1.Node) {
		if n.Status.Allocatable == nil {
			n.Status.Allocatable = n.Status.Capacity.DeepCopy()
		}
	}),
	Fields: read(func(n *corev1.Node) fields.Set {
		return fields.Set{"spec.unschedulable": strconv.FormatBool(n.Spec.Unschedulable)}
	}),
}

var lease = Rules{
	CreateOnUpdate:       true,
	NeedsResourceVersion: true,
	Validate: validate(func(r *report, l *coordinationv1.Lease) {
		if seconds := l.Spec.LeaseDurationSeconds; seconds != nil && *seconds <= 0 {
			r.invalid(specPath.Child("leaseDurationSeconds"), *seconds, "must be greater than 0")
		}
	}),
}

var disruptionBudget = Rules{
	Generation:           contentChanged,
	NeedsResourceVersion: true,
	ValidName:            anyName,
	Validate: validate(func(r *report, b *policyv1.PodDisruptionBudget) {
		if b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil {
			r.invalid(specPath, b.Spec, "minAvailable and maxUnavailable cannot be both set")
		}
	}),
}

var priorityClass = Rules{
	Generation: func(_, _ runtime.Object) bool { return false },
	Default:    edit(func(c *schedulingv1.PriorityClass) { fill(&c.PreemptionPolicy, new(corev1.PreemptLowerPriority)) }),
	Immutable:  []string{"preemptionPolicy"},
	ValidateUpdate: validatePair(func(r *report, c, old *schedulingv1.PriorityClass) {
		r.forbid(field.NewPath("value"), c.Value != old.Value, "may not be changed in an update.")
	}),
}

var certificateSigningRequest = Rules{
	ValidName: anyName,
	Parts: map[string]func(into, from runtime.Object){
		"approval": editPair(func(into, from *certificatesv1.CertificateSigningRequest) {
			into.Status.Conditions = from.Status.Conditions
		}),
	},
	PrepareUpdate: editPair(func(c, old *certificatesv1.CertificateSigningRequest) { c.Spec = old.Spec }),
	Fields: read(func(c *certificatesv1.CertificateSigningRequest) fields.Set {
		return fields.Set{"spec.signerName": c.Spec.SignerName}
	}),
}
