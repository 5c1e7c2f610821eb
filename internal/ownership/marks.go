package ownership

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// OwnerAnnotation names the manager whose object this is. It outlasts that
	// manager's entry, which vanishes when others take its last field.
	OwnerAnnotation = "fieldwarden.io/owner"
	// AdoptFromAnnotation is put in a manifest. It tells the policy of "protect" which owner or unit the object may be taken from.
	AdoptFromAnnotation = "fieldwarden.io/adopt-from"
	// SetLabel holds the id of the ApplySet that an object is a member of.
	SetLabel = "applyset.kubernetes.io/part-of"
)

// tracksThisObject checks an id of the form APP:GROUP/KIND:NAMESPACE/NAME. For
// a cluster-scoped object Argo CD writes the application's namespace.
func tracksThisObject(o *Object, id string) bool {
	parts := strings.SplitN(id, ":", 3)
	if len(parts) != 3 {
		return false
	}
	kind := o.GroupKind()
	namespace, name, _ := strings.Cut(parts[2], "/")
	own := o.metadata("namespace")
	return parts[1] == kind.Group+"/"+kind.Kind && name == o.metadata("name") && (own == "" || namespace == own)
}

// copiers put a Service's labels on its Endpoints, and a Deployment's
// annotations on its ReplicaSets.
var copiers = []string{"kube-controller-manager", "k3s", "kubelite"}

// Marks returns an Owner for each sign on the object that says whose it is: an
// ApplySet's label, the owner annotation, a controller reference and the marks
// of deploy tools, in that order. Signs that the control plane merely copied
// from another object are left out.
func (o *Object) Marks() []plan.Owner {
	var marks []plan.Owner
	add := func(in, key string, owner func(value string) plan.Owner) {
		value := o.metadata(in, key)
		if value == "" {
			return
		}
		if !o.Copied(in, key) {
			marks = append(marks, o.signed(owner(value), tree.Path("metadata", in, key)))
		}
	}
	add("labels", SetLabel, func(id string) plan.Owner {
		return plan.Owner{Type: plan.SetOwner, Name: id, Evidence: "has it as a member"}
	})
	add("annotations", OwnerAnnotation, func(manager string) plan.Owner {
		return plan.Owner{Type: plan.ManagerOwner, Name: manager, Evidence: "is named in its " + OwnerAnnotation + " annotation"}
	})
	if reference := controllerOf(o.Content); reference != nil {
		uid := fieldpath.KeyElementByFields("uid", tree.Field[string](reference, "uid"))
		marks = append(marks, o.signed(plan.Owner{
			Type:     plan.ControllerOwner,
			Name:     tree.Field[string](reference, "kind") + "/" + tree.Field[string](reference, "name"),
			Evidence: "is its controller",
		}, tree.Join(tree.Path("metadata", "ownerReferences"), uid)))
	}
	for _, tool := range tools.All {
		for _, mark := range tool.Marks {
			if mark.TrackingID && !tracksThisObject(o, o.metadata(string(mark.In), mark.Key)) {
				continue
			}
			add(string(mark.In), mark.Key, func(value string) plan.Owner {
				evidence := fmt.Sprintf("marked it as part of %s %q", mark.Unit, value)
				unit := value
				if mark.TrackingID {
					evidence = fmt.Sprintf("tracks it as %q", value)
					unit, _, _ = strings.Cut(value, ":")
				}
				if namespace := o.metadata(string(mark.In), mark.NamespaceKey); namespace != "" {
					unit = namespace + "/" + unit
				}
				return plan.Owner{Type: plan.ToolOwner, Name: tool.Name, Unit: unit, Evidence: evidence}
			})
		}
	}
	return marks
}

// signed fills in who wrote the field that is owner's evidence.
func (o *Object) signed(owner plan.Owner, field fieldpath.Path) plan.Owner {
	for _, entry := range o.Entries {
		if !tree.Touches(entry.Fields, field) {
			continue
		}
		if !slices.Contains(owner.Managers, entry.Manager) {
			owner.Managers = append(owner.Managers, entry.Manager)
		}
		if entry.Time.After(owner.Time) {
			owner.Time = entry.Time
		}
	}
	if len(o.Entries) == 0 {
		owner.Managers = []string{BeforeFirstApply}
	}
	return owner
}

func controllerOf(content tree.Map) tree.Map {
	for _, item := range tree.Field[[]any](content, "metadata", "ownerReferences") {
		if reference, _ := item.(tree.Map); tree.Field[bool](reference, "controller") {
			return reference
		}
	}
	return nil
}
