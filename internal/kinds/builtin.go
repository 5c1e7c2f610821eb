package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// builtInGroups are those that end in ".k8s.io". Groups of CRDs, such as the Gateway API's, end so too.
var builtInGroups = []string{
	"admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery", "events",
	"flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage",
}

// BuiltIn reports whether an API group is part of Kubernetes itself. A CRD's group has a dot.
func BuiltIn(group string) bool {
	name, official := strings.CutSuffix(group, ".k8s.io")
	return !strings.Contains(group, ".") || official && slices.Contains(builtInGroups, name)
}

// atomicDefaults name the fields that built-in kinds default inside an atomic value, as apiVersion in a fieldRef.
var atomicDefaults = []string{
	"allocationMode", "apiGroup", "apiVersion", "count", "default", "defaultRequest", "divisor", "expirationSeconds",
	"kind", "matchPolicy", "protocol", "scope", "status", "volumeMode",
}

// DefaultedInAtomicValues reports whether a field of that name, inside an atomic value of a
// built-in kind, is likely to be a default. Any other is taken for the work of admission.
func DefaultedInAtomicValues(name string) bool { return slices.Contains(atomicDefaults, name) }

// DefaultedFromZero reports whether a field is one that Go's types send even if it is not set, and
// whose zero value the server replaces: a Service's targetPort, and the apiGroup of a roleRef.
func DefaultedFromZero(field fieldpath.Path) bool {
	name := field[len(field)-1].FieldName
	return name != nil && (*name == "targetPort" || *name == "apiGroup")
}

// inEveryNamespace names the objects that the control plane of Kubernetes or OpenShift makes in a new namespace.
var inEveryNamespace = map[schema.GroupKind][]string{
	serviceAccount:      {"default", "builder", "deployer"},
	{Kind: "ConfigMap"}: {"kube-root-ca.crt", "openshift-service-ca.crt"},
}

// MadeInEveryNamespace reports whether the control plane makes an object by itself.
func MadeInEveryNamespace(kind schema.GroupKind, name string) bool {
	return slices.Contains(inEveryNamespace[kind], name)
}

// Overwritten returns the places in a manifest that a controller always overwrites, such as the
// rules of an aggregated ClusterRole.
func (k Kind) Overwritten(manifest tree.Map) (places []fieldpath.Path) {
	if k.overwrites && k.filledIf(manifest) {
		for _, path := range k.filled {
			places = append(places, path.Find(manifest)...)
		}
	}
	return places
}

// Sticky returns the fields of an object that hold a choice which the server keeps when a write
// leaves it out: a headless Service stays headless.
func Sticky(content tree.Map) []fieldpath.Path {
	if content["apiVersion"] != "v1" || content["kind"] != "Service" || tree.Field[string](content, "spec", "clusterIP") != "None" {
		return nil
	}
	return []fieldpath.Path{tree.Path("spec", "clusterIP"), tree.Path("spec", "clusterIPs")}
}
