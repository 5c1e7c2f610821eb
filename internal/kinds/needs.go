package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A reference is a field that holds the name of an object of some kind.
type reference struct {
	kind  schema.GroupKind
	field []string
}

// A Need is an object that has to exist before the server admits another. If
// its kind is namespaced, it is in that other object's namespace.
type Need struct {
	Kind schema.GroupKind
	Name string
}

// Needs returns what the server may look up when it admits content.
func (k Kind) Needs(content tree.Map) []Need {
	var needs []Need
	for _, reference := range k.needs {
		name := tree.Field[string](content, reference.field...)
		if name == "" && reference.kind == serviceAccount {
			name = "default"
		}
		if name != "" {
			needs = append(needs, Need{reference.kind, name})
		}
	}
	return needs
}

// GrantsRights reports whether a kind's objects say who may do what.
func GrantsRights(kind schema.GroupKind) bool { return kind.Group == rbac }

// SetsLimits reports whether a kind's objects limit what the server admits to their namespace.
func SetsLimits(kind schema.GroupKind) bool {
	return kind.Group == "" && (kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange")
}
