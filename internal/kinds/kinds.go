// Package kinds is the one place for what we know about particular Kubernetes
// kinds and cannot learn from a schema or a dry run.
package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Kinds that other packages refer to.
var (
	Namespace = schema.GroupKind{Kind: "Namespace"}
	Secret    = schema.GroupKind{Kind: "Secret"}
	CRD       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// A Stage is a kind's place in the order of writing. Deleting goes backwards.
type Stage int

// The stages. Workloads, the zero value, holds every kind without a row.
const (
	Definitions Stage = iota - 3 // what other objects are in, or of
	Referents                    // what others name, and the server looks up
	Bindings                     // what names a referent, and workloads need
	Workloads
	Webhooks // what could block the writing of all the rest
)

// A Kind is one row of the table.
type Kind struct {
	Stage Stage
	// data, if set, is what deleting such an object destroys. With dataIf it does
	// so only when that field says "Delete".
	data   string
	dataIf []string
	// allocated is what the server or the control plane allocates, binds or
	// generates, and would not give back unchanged.
	allocated []ownership.Path
	// allocatedWith, if set, is the field without which those values are invalid.
	allocatedWith fieldpath.Path
	// filled is what the control plane fills in where filledIf accepts the object.
	filled   []ownership.Path
	filledIf func(tree.Map) bool
	// overwrites says that it fills them in whatever they hold. They are top-level fields then.
	overwrites bool
	// derived are defaults that the server works out from other fields, and only
	// while they are unset.
	derived []ownership.Path
	// replicas is the replica count of a custom kind, from its definition.
	replicas fieldpath.Path
	// local is what an exported manifest holds that is valid only for the very
	// object that it was exported from.
	local []ownership.Path
	// needs names the objects that the server looks up when it admits one.
	needs []reference
}

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

var (
	serviceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	priorityClass  = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	runtimeClass   = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	role           = schema.GroupKind{Group: rbac, Kind: "Role"}
	clusterRole    = schema.GroupKind{Group: rbac, Kind: "ClusterRole"}

	boundRole = []reference{{role, []string{"roleRef", "name"}}, {clusterRole, []string{"roleRef", "name"}}}
	caBundles = paths(".webhooks[*].clientConfig.caBundle")
	revision  = paths(`.metadata.annotations["deployment.kubernetes.io/revision"]`)
	rollouts  = paths(`.metadata.annotations["deprecated.daemonset.template.generation"]`)
	jobLabels = paths(
		`.metadata.labels["batch.kubernetes.io/controller-uid"]`, `.metadata.labels["controller-uid"]`,
		`.metadata.labels["batch.kubernetes.io/job-name"]`, `.metadata.labels["job-name"]`,
		`.spec.template.metadata.labels["batch.kubernetes.io/controller-uid"]`, `.spec.template.metadata.labels["controller-uid"]`,
		`.spec.template.metadata.labels["batch.kubernetes.io/job-name"]`, `.spec.template.metadata.labels["job-name"]`,
		`.spec.selector.matchLabels["batch.kubernetes.io/controller-uid"]`, `.spec.selector.matchLabels["controller-uid"]`,
	)
)

var table = map[schema.GroupKind]Kind{
	Namespace: {
		Stage: Definitions, data: "every object in it",
		allocated: paths(".spec.finalizers", `.metadata.labels["kubernetes.io/metadata.name"]`),
	},
	CRD: {
		Stage: Definitions, data: "every object of its kind",
		allocated: paths(".spec.conversion.webhook.clientConfig.caBundle"), allocatedWith: tree.Path("spec", "conversion", "webhook"),
	},

	serviceAccount:          {Stage: Referents, allocated: paths(".secrets")},
	role:                    {Stage: Referents},
	clusterRole:             {Stage: Referents, filled: paths(".rules"), filledIf: aggregates, overwrites: true},
	priorityClass:           {Stage: Referents},
	runtimeClass:            {Stage: Referents},
	{Kind: "ConfigMap"}:     {Stage: Referents},
	{Kind: "LimitRange"}:    {Stage: Referents},
	{Kind: "ResourceQuota"}: {Stage: Referents},

	{Group: "storage.k8s.io", Kind: "StorageClass"}:    {Stage: Referents},
	{Group: "networking.k8s.io", Kind: "IngressClass"}: {Stage: Referents},

	Secret: {
		Stage: Bindings, allocated: paths(`.metadata.annotations["kubernetes.io/service-account.uid"]`),
		filled: paths(".data.token", ".data.namespace", `.data["ca.crt"]`), filledIf: holdsToken,
	},
	{Group: rbac, Kind: "RoleBinding"}:        {Stage: Bindings, needs: boundRole},
	{Group: rbac, Kind: "ClusterRoleBinding"}: {Stage: Bindings, needs: boundRole},
	{Kind: "PersistentVolume"}: {
		Stage: Bindings, data: "the volume",
		allocated: paths(".spec.claimRef", ".spec.storageClassName", ".spec.nodeAffinity"),
	},

	{Kind: "PersistentVolumeClaim"}: {
		data:      "the claim's volume",
		allocated: paths(".spec.volumeName", ".spec.storageClassName", ".spec.volumeMode", ".spec.dataSource", ".spec.dataSourceRef"),
	},
	{Kind: "Service"}: {
		allocated: paths(".spec.clusterIP", ".spec.clusterIPs", ".spec.ipFamilies", ".spec.ipFamilyPolicy",
			".spec.ports[*].nodePort", ".spec.healthCheckNodePort", ".spec.loadBalancerClass"),
		local: paths(".spec.clusterIP", ".spec.clusterIPs"),
	},
	{Kind: "Pod"}: {
		allocated: paths(".spec.nodeName", ".spec.priority", ".spec.preemptionPolicy", ".spec.overhead", ".spec.ephemeralContainers"),
		needs: []reference{
			{serviceAccount, []string{"spec", "serviceAccountName"}},
			{priorityClass, []string{"spec", "priorityClassName"}},
			{runtimeClass, []string{"spec", "runtimeClassName"}},
		},
	},
	{Kind: "Node"}:                      {allocated: paths(".spec.podCIDR", ".spec.podCIDRs", ".spec.providerID")},
	{Group: "apps", Kind: "Deployment"}: {allocated: revision, local: revision},
	{Group: "apps", Kind: "DaemonSet"}:  {allocated: rollouts, local: rollouts},
	{Group: "batch", Kind: "Job"}: {allocated: slices.Concat(jobLabels, paths(".spec.selector", ".spec.manualSelector")),
		local: jobLabels},

	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: {derived: paths(".spec.policyTypes")},

	{Group: "apps", Kind: "StatefulSet"}: {
		data: "its pods' claims", dataIf: []string{"spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"},
	},
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}:        {data: "the snapshot"},
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"}: {data: "the snapshot", allocated: paths(".spec.volumeSnapshotRef")},

	{Group: admission, Kind: "MutatingWebhookConfiguration"}:     {Stage: Webhooks, allocated: caBundles},
	{Group: admission, Kind: "ValidatingWebhookConfiguration"}:   {Stage: Webhooks, allocated: caBundles},
	{Group: admission, Kind: "MutatingAdmissionPolicyBinding"}:   {Stage: Webhooks},
	{Group: admission, Kind: "ValidatingAdmissionPolicyBinding"}: {Stage: Webhooks},
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:        {Stage: Webhooks, allocated: paths(".spec.caBundle")},
}

func aggregates(role tree.Map) bool { return role["aggregationRule"] != nil }

func holdsToken(secret tree.Map) bool {
	return tree.Field[string](secret, "type") == "kubernetes.io/service-account-token"
}

// Of returns the row of a kind. Most kinds have the zero row.
func Of(kind schema.GroupKind) Kind { return table[kind] }

// Defined returns the kind that a CRD defines.
func Defined(crd tree.Map) schema.GroupKind {
	return schema.GroupKind{Group: tree.Field[string](crd, "spec", "group"), Kind: tree.Field[string](crd, "spec", "names", "kind")}
}

// Data returns what deleting an object would destroy, or nothing.
func (k Kind) Data(content tree.Map) string {
	if k.dataIf != nil && tree.Field[string](content, k.dataIf...) != "Delete" {
		return ""
	}
	return k.data
}

func paths(texts ...string) []ownership.Path {
	parsed := make([]ownership.Path, len(texts))
	for i, text := range texts {
		parsed[i] = ownership.MustParsePath(text)
	}
	return parsed
}
