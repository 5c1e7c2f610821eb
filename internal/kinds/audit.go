package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A union is some fields that exclude each other. The built-in schemas do not
// say which do.
type union struct {
	// arms is nil where every field but an item's key is one.
	arms []string
	// whole says that the parent is invalid with no arm at all.
	whole bool
}

var handler = union{arms: []string{"exec", "httpGet", "tcpSocket", "grpc", "sleep"}, whole: true}

// unions goes by the name of the parent, or of its list, wherever that stands:
// custom resources embed these types too.
var unions = map[string]union{
	"livenessProbe":   handler,
	"readinessProbe":  handler,
	"startupProbe":    handler,
	"postStart":       handler,
	"preStop":         handler,
	"strategy":        {arms: []string{"rollingUpdate"}},
	"updateStrategy":  {arms: []string{"rollingUpdate"}},
	"env":             {arms: []string{"value", "valueFrom"}},
	"volumes":         {},
	"seccompProfile":  {arms: []string{"localhostProfile"}},
	"appArmorProfile": {arms: []string{"localhostProfile"}},
	"clientConfig":    {arms: []string{"url", "service"}},
	"defaultBackend":  {arms: []string{"service", "resource"}},
	"spec":            {arms: []string{"minAvailable", "maxUnavailable", "externalName"}},
}

// Arm reports whether a field is an arm of a built-in union. It also returns
// what a deployer has to own alone to be able to switch arms or drop them.
func Arm(field fieldpath.Path) (needed fieldpath.Path, ok bool) {
	n := len(field)
	if n < 2 || field[n-1].FieldName == nil || tree.IsKey(field) {
		return nil, false
	}
	parent, inList := field[n-2].FieldName, false
	if parent == nil && n > 2 {
		parent, inList = field[n-3].FieldName, true
	}
	if parent == nil {
		return nil, false
	}
	u, ok := unions[*parent]
	if !ok || !slices.Contains(u.arms, *field[n-1].FieldName) && (u.arms != nil || !inList) {
		return nil, false
	}
	if u.whole {
		return field[:n-1], true
	}
	return field, true
}

// Spine returns a field that every whole manifest of a kind sets and that
// never changes, or nil. An applier that lacks it applies only a part.
func Spine(kind schema.GroupKind) fieldpath.Path {
	if kind.Group == "apps" && kind.Kind != "ControllerRevision" {
		return tree.Path("spec", "selector")
	}
	return nil
}

// bornEmpty are the kinds that the control plane creates with no fields. The
// server keeps no entries for such an object, whatever is added later.
var bornEmpty = []schema.GroupKind{
	serviceAccount, {Kind: "Endpoints"}, {Kind: "Node"},
	{Group: "coordination.k8s.io", Kind: "Lease"}, {Group: "storage.k8s.io", Kind: "CSINode"},
}

// BornEmpty reports whether it is normal for an object to have no entries.
func BornEmpty(kind schema.GroupKind) bool { return slices.Contains(bornEmpty, kind) }

// IsEvent reports whether a kind is one of the two for Events.
func IsEvent(kind schema.GroupKind) bool {
	return kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io")
}

var shortNames = map[string]string{
	"cj": "CronJob", "cm": "ConfigMap", "crd": "CustomResourceDefinition", "deploy": "Deployment", "ds": "DaemonSet",
	"ep": "Endpoints", "hpa": "HorizontalPodAutoscaler", "ing": "Ingress", "netpol": "NetworkPolicy", "no": "Node",
	"ns": "Namespace", "pdb": "PodDisruptionBudget", "po": "Pod", "pv": "PersistentVolume", "pvc": "PersistentVolumeClaim",
	"rs": "ReplicaSet", "sa": "ServiceAccount", "sc": "StorageClass", "sts": "StatefulSet", "svc": "Service",
}

// ShortName returns the built-in kind that a short name stands for, or nothing.
// It is for when there is no server to ask.
func ShortName(name string) string { return shortNames[name] }
