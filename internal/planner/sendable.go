package planner

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// The fields that we keep for ourselves.
var (
	ownerPath   = tree.Path("metadata", "annotations", ownership.OwnerAnnotation)
	appliedPath = tree.Path("metadata", "annotations", ownership.AppliedAnnotation)
	userPath    = tree.Path("metadata", "annotations", ownership.UserAnnotation)
	setPath     = tree.Path("metadata", "labels", ownership.SetLabel)
	statusPath  = tree.Path("status")
)

// sendable returns a copy of the manifest as it is applied: without nulls and
// absent paths, and with our bookkeeping.
func (d *decider) sendable() tree.Map {
	manifest := tree.Copy(d.manifest)
	if tree.AnyLeaf(manifest, func(v any) bool { return v == nil }) {
		if published, err := d.server.Model(); err == nil {
			published.DropNulls(manifest)
		} else {
			d.loadModel() // It tells a missing schema from a failed request.
		}
	}
	for _, path := range d.Absent {
		var places []fieldpath.Path
		for _, place := range d.find([]ownership.Path{path}, manifest) {
			places = append(places, place.At)
		}
		tree.PruneAll(manifest, places)
	}
	d.addBookkeeping(manifest)
	return manifest
}

// find returns the places in a manifest that some paths name. A path may select an
// item by a key that the manifest leaves to its default, as the paths that we print do.
func (d *decider) find(paths []ownership.Path, manifest tree.Map) []ownership.Place {
	set := ownership.NewPathSet(paths)
	if !slices.ContainsFunc(paths, func(path ownership.Path) bool { return strings.Contains(path.String(), "=") }) {
		return set.Find(manifest)
	}
	spelled := tree.Copy(manifest)
	if published, err := d.server.Model(); err == nil {
		published.Shape().SpellKeys(spelled)
	} else {
		d.loadModel() // It tells a missing schema from a failed request.
	}
	return slices.DeleteFunc(set.Find(spelled), func(place ownership.Place) bool { return !tree.Has(manifest, place.At) })
}

func (d *decider) addBookkeeping(manifest tree.Map) {
	if d.Share {
		return
	}
	tree.Set(manifest, ownerPath, d.Manager)
	tree.Set(manifest, appliedPath, noFingerprint)
	if d.User != "" {
		tree.Set(manifest, userPath, d.User)
	}
	if d.Set != "" {
		tree.Set(manifest, setPath, d.Set)
	}
}
