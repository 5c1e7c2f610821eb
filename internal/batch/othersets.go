package batch

import (
	"fmt"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/plan"
)

// nameSets adds to each refusal for another set's sake which set that is: its
// id is a hash. Whoever may not list the parents goes without.
func (r *run) nameSets(tasks []*Task) {
	found := map[string]*applyset.Set{}
	for _, t := range tasks {
		refusal := t.Step.Refusal
		if refusal == nil || refusal.Owner == nil || refusal.Owner.Type != plan.SetOwner {
			continue
		}
		set, known := found[refusal.Owner.Name]
		if !known {
			set = r.findSet(refusal.Owner.Name, t.Ref.Namespace)
			found[refusal.Owner.Name] = set
		}
		if set == nil {
			continue
		}
		if !known && r.Set == nil && refusal.Owner.Is(r.Rules.Base.Manager) {
			r.warnings = append(r.warnings, fmt.Sprintf(
				"%q last applied these objects with --set %s: if this is the same pipeline, pass that flag instead of --adopt",
				r.Rules.Base.Manager, set.Name()))
		}
		clause := " and is recorded in " + set.Parent.String()
		refusal.Message += clause
		refusal.Owner.Evidence += clause
	}
}

// findSet looks for the parent of a set everywhere, or else in one namespace.
func (r *run) findSet(id, near string) *applyset.Set {
	for _, kind := range []string{"Secret", "ConfigMap"} {
		key := parentKey(plan.Ref{APIVersion: "v1", Kind: kind})
		found, err := r.listMetadata(key.Resource, applyset.IDLabel+"="+id, "")
		if err != nil && near != "" {
			found, _ = r.listMetadata(key.Resource, applyset.IDLabel+"="+id, near)
		}
		for _, raw := range found {
			namespace, name := raw.Name()
			if set := (&applyset.Set{Parent: plan.Ref{Kind: kind, Namespace: namespace, Name: name}}); set.ID() == id {
				return set
			}
		}
	}
	return nil
}
