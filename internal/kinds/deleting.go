package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Kinds that matter to a delete or a restore.
var (
	Claim  = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume = schema.GroupKind{Kind: "PersistentVolume"}
)

// TokenAccountUID is the annotation by which a token Secret names its ServiceAccount.
const TokenAccountUID = "kubernetes.io/service-account.uid"

// HoldsData reports whether every object of the kind holds data.
func (k Kind) HoldsData() bool { return k.data != "" && k.dataIf == nil }

var permanent = map[schema.GroupKind][]string{
	Namespace:     {"default", "kube-system", "kube-public"},
	priorityClass: {"system-cluster-critical", "system-node-critical"},
}

// Permanent reports whether the server refuses every delete of an object.
func Permanent(kind schema.GroupKind, name string) bool {
	return slices.Contains(permanent[kind], name)
}

// GoesWithNamesake returns the kind whose object of the same name takes an object of
// this kind along, with no owner reference between them.
func GoesWithNamesake(kind schema.GroupKind) (namesake schema.GroupKind, ok bool) {
	return schema.GroupKind{Kind: "Service"}, kind == schema.GroupKind{Kind: "Endpoints"}
}

var podAdopters = []schema.GroupKind{
	{Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "Deployment"},
	{Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "ReplicaSet"},
}

// AdoptsDependents reports whether the object that replaces another would adopt its
// pods, if those were orphaned.
func AdoptsDependents(kind schema.GroupKind, old, replacement tree.Map) bool {
	return slices.Contains(podAdopters, kind) && tree.Same(old, replacement, tree.Path("spec", "selector"))
}

// IsAdmission reports whether objects of a kind can deny requests for other objects.
func IsAdmission(kind schema.GroupKind) bool { return kind.Group == admission }

// AdmissionNames returns how the server's denials quote a webhook configuration's
// webhooks, or a policy or its binding.
func AdmissionNames(content tree.Map) []string {
	names := []string{"'" + tree.Field[string](content, "metadata", "name") + "'"}
	for _, item := range tree.Field[[]any](content, "webhooks") {
		webhook, _ := item.(tree.Map)
		names = append(names, `webhook "`+tree.Field[string](webhook, "name")+`"`)
	}
	return names
}

// IsRBAC reports whether a kind is a role or a binding.
func IsRBAC(kind schema.GroupKind) bool { return kind.Group == rbac }

// IsBinding reports whether a kind is RoleBinding or ClusterRoleBinding.
func IsBinding(kind schema.GroupKind) bool {
	return IsRBAC(kind) && strings.HasSuffix(kind.Kind, "Binding")
}

// IsServiceAccount reports whether a kind is ServiceAccount.
func IsServiceAccount(kind schema.GroupKind) bool { return kind == serviceAccount }

// TokenAccount returns the name of the ServiceAccount that a Secret holds a token of, or "".
func TokenAccount(content tree.Map) string {
	if !holdsToken(content) {
		return ""
	}
	return tree.Field[string](content, "metadata", "annotations", "kubernetes.io/service-account.name")
}

var (
	// controlPlaneFinalizers are removed by Kubernetes itself.
	controlPlaneFinalizers = []string{
		"orphan", "foregroundDeletion", "batch.kubernetes.io/job-tracking", "customresourcecleanup.apiextensions.k8s.io",
	}
	// inUseFinalizers hold an object until the objects that use it have gone.
	inUseFinalizers = []string{
		"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "kubernetes.io/vac-protection",
		"snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection",
		"gateway-exists-finalizer.gateway.networking.k8s.io", "networking.k8s.io/service-cidr-finalizer",
	}
)

// NeedsOperator reports whether an object with these finalizers needs some operator in
// order to go, and can go before other objects do.
func NeedsOperator(finalizers []string) bool {
	return slices.ContainsFunc(finalizers, func(name string) bool { return !slices.Contains(controlPlaneFinalizers, name) }) &&
		!slices.ContainsFunc(finalizers, func(name string) bool { return slices.Contains(inUseFinalizers, name) })
}

var uidFields = map[schema.GroupKind]fieldpath.Path{
	Volume: tree.Path("spec", "claimRef", "uid"),
	Secret: tree.Path("metadata", "annotations", TokenAccountUID),
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"}: tree.Path("spec", "volumeSnapshotRef", "uid"),
}

// UIDField returns the field in which objects of a kind name another by its uid, beside
// their owner references. It is nil for most kinds.
func UIDField(kind schema.GroupKind) fieldpath.Path { return uidFields[kind] }
