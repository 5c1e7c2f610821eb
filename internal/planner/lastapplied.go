package planner

import (
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// LastApplied returns the manifest in an object's last-applied annotation, if the deployer
// keeps that up to date. Otherwise it is left from an earlier tool, or a person has
// rewritten it, as kubectl replace does.
func LastApplied(subject *deployer.Subject) tree.Map {
	text := tree.Field[string](subject.Content, "metadata", "annotations", lastAppliedAnnotation)
	if text == "" || subject.Operated {
		return nil
	}
	name := subject.LikelyDeployer()
	// The server updates the annotation for a server-side apply as kubectl.
	current := name == "kubectl" || name == ownership.ClientSideApply && !subject.Controlled()
	for _, entry := range subject.OwnersOf(deployer.LastAppliedPath) {
		if entry.Manager != name && entry.Manager != "kubectl-last-applied" && entry.Manager != ownership.RevertManager {
			return nil
		}
		current = current || !entry.Applied()
	}
	var manifest tree.Map
	if !current || utiljson.Unmarshal([]byte(text), &manifest) != nil {
		return nil
	}
	// A controller may have copied the annotation from another object.
	applied, own := ownership.RefOf(manifest), ownership.RefOf(subject.Content)
	if !strings.EqualFold(applied.Kind, own.Kind) || applied.Name != own.Name {
		return nil
	}
	return manifest
}
