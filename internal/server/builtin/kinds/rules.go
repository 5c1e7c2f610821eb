// Package kinds says how each built-in kind differs from a plain stored object:
// its defaults, its validation, and what a write to it does on the side.
//
// Upstream keeps these in k8s.io/kubernetes, which cannot be imported. Each rule
// here is compared with a real server by the tests of package fakecluster.
package kinds

import (
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Rules are one kind's. The zero value is a kind with no rules of its own.
type Rules struct {
	// Generation says whether an update raises metadata.generation. Nil means that the kind has none.
	Generation func(obj, old runtime.Object) bool
	// CreateOnUpdate lets a PUT create.
	CreateOnUpdate bool
	// NeedsResourceVersion refuses a PUT that has none.
	NeedsResourceVersion bool
	// ReturnsDeleted answers a deletion with the object, not with a Status.
	ReturnsDeleted bool
	// OrphansByDefault is the propagation policy of a deletion that names none.
	OrphansByDefault bool
	// GracePeriod settles the seconds that a deletion waits. Nil means that it never does.
	GracePeriod func(obj runtime.Object, options *metav1.DeleteOptions)

	// CreateKeepsStatus stores the status that a create sends.
	CreateKeepsStatus bool
	// StatusIgnores lists the fields of metadata that a write to status cannot change.
	StatusIgnores []string
	// Parts are the other subresources that write one part of the object. Each copies that part.
	Parts map[string]func(into, from runtime.Object)
	// Scale finds the replica count.
	Scale func(obj runtime.Object) Scale

	// Default runs whenever an object is decoded or merged.
	Default func(obj runtime.Object)
	// PrepareCreate, PrepareUpdate and PrepareStatus run after the owners are worked out, so nobody owns what they set.
	PrepareCreate                func(obj runtime.Object)
	PrepareUpdate, PrepareStatus func(obj, old runtime.Object)

	// ValidName checks a new name. Nil asks for a DNS subdomain.
	ValidName apivalidation.ValidateNameFunc
	// Validate runs on creates and updates.
	Validate func(obj runtime.Object) field.ErrorList
	// Immutable lists dotted paths that an update may not change.
	Immutable []string
	// ValidateUpdate has the rules for updates that Immutable cannot state.
	ValidateUpdate func(obj, old runtime.Object) field.ErrorList

	// Fields are those that a field selector may name, beside the name and namespace.
	Fields func(obj runtime.Object) fields.Set
	// FieldAliases are other names for Fields.
	FieldAliases map[string]string
	// Columns stand between the name and the age in a table.
	Columns []string
	// Cells fills the Columns.
	Cells func(obj runtime.Object) []string
}

// Scale is what the scale subresource reads and writes.
type Scale struct {
	Replicas *int32 // points into the object
	Observed int32
	Selector *metav1.LabelSelector
}

// For returns a kind's rules. They take objects of the version that [Hub] names.
func For(kind schema.GroupKind) Rules { return table[kind.String()] }

var table = map[string]Rules{
	"ConfigMap":             configMap,
	"Endpoints":             endpoints,
	"Event":                 coreEvent,
	"LimitRange":            {CreateOnUpdate: true},
	"Namespace":             namespace,
	"Node":                  node,
	"PersistentVolume":      persistentVolume,
	"PersistentVolumeClaim": persistentVolumeClaim,
	"Pod":                   pod,
	"PodTemplate":           podTemplate,
	"ReplicationController": replicationController,
	"ResourceQuota":         {ReturnsDeleted: true},
	"Secret":                secret,
	"Service":               service,
	"ServiceAccount":        {ReturnsDeleted: true},

	"DaemonSet.apps":   daemonSet,
	"Deployment.apps":  deployment,
	"ReplicaSet.apps":  replicaSet,
	"StatefulSet.apps": statefulSet,
	"CronJob.batch":    cronJob,
	"Job.batch":        job,

	"ClusterRole.rbac.authorization.k8s.io":        clusterRole,
	"ClusterRoleBinding.rbac.authorization.k8s.io": clusterRoleBinding,
	"Role.rbac.authorization.k8s.io":               role,
	"RoleBinding.rbac.authorization.k8s.io":        roleBinding,

	"MutatingWebhookConfiguration.admissionregistration.k8s.io":     mutatingWebhooks,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io":   validatingWebhooks,
	"ValidatingAdmissionPolicy.admissionregistration.k8s.io":        admissionPolicy,
	"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io": admissionPolicyBinding,

	"CertificateSigningRequest.certificates.k8s.io":           certificateSigningRequest,
	"CSIDriver.storage.k8s.io":                                {NeedsResourceVersion: true, ReturnsDeleted: true},
	"CSINode.storage.k8s.io":                                  {NeedsResourceVersion: true, ReturnsDeleted: true},
	"CSIStorageCapacity.storage.k8s.io":                       {NeedsResourceVersion: true},
	"DeviceClass.resource.k8s.io":                             {Generation: contentChanged, ReturnsDeleted: true},
	"EndpointSlice.discovery.k8s.io":                          endpointSlice,
	"Event.events.k8s.io":                                     event,
	"FlowSchema.flowcontrol.apiserver.k8s.io":                 {Generation: contentChanged, StatusIgnores: allMetadata},
	"HorizontalPodAutoscaler.autoscaling":                     autoscaler,
	"Ingress.networking.k8s.io":                               ingress,
	"IngressClass.networking.k8s.io":                          {Generation: contentChanged, Immutable: []string{"spec.controller"}},
	"IPAddress.networking.k8s.io":                             {ValidName: anyName},
	"Lease.coordination.k8s.io":                               lease,
	"NetworkPolicy.networking.k8s.io":                         networkPolicy,
	"PodDisruptionBudget.policy":                              disruptionBudget,
	"PriorityClass.scheduling.k8s.io":                         priorityClass,
	"PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io": {Generation: contentChanged, StatusIgnores: allMetadata},
	"ResourceClaim.resource.k8s.io":                           {ReturnsDeleted: true, StatusIgnores: allMetadata, Immutable: []string{"spec"}},
	"ResourceClaimTemplate.resource.k8s.io":                   {ReturnsDeleted: true, Immutable: []string{"spec"}},
	"ResourceSlice.resource.k8s.io":                           {Generation: contentChanged, ReturnsDeleted: true},
	"RuntimeClass.node.k8s.io":                                {CreateOnUpdate: true, NeedsResourceVersion: true, Immutable: []string{"handler"}},
	"StorageClass.storage.k8s.io":                             storageClass,
	"VolumeAttachment.storage.k8s.io":                         {NeedsResourceVersion: true, ReturnsDeleted: true, StatusIgnores: allMetadata, Immutable: []string{"spec"}},
	"VolumeAttributesClass.storage.k8s.io":                    {ReturnsDeleted: true},
}

var allMetadata = []string{"labels", "annotations", "finalizers", "ownerReferences"}
