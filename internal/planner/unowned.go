package planner

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// defaultProbes bounds the dry runs that look for defaults in a wiped object.
const defaultProbes = 64

// unowned returns the fields that nobody owns, apart from the server's.
func (e *ownerEdit) unowned(server Server) (*fieldpath.Set, error) {
	if len(e.entries) > 0 {
		return unownedFields(&ownership.Object{Content: e.live.Content, Entries: e.entries}, ownership.TransferManager, server)
	}
	// With no entries, the required fields lack an owner too, so not all that is
	// to be handed over could be removed.
	schema, err := server.Model()
	if err != nil {
		return nil, err
	}
	fields, err := schema.Fields(e.live.Content)
	if err != nil {
		return nil, err
	}
	content := tree.NewFinder(e.live.Content)
	fields = tree.Filter(fields, func(field fieldpath.Path) bool {
		return content.Value(field) != nil && !model.IsDeletionStamp(field) && !model.Untracked(field)
	})
	suspects := tree.Filter(fields.Leaves(), func(field fieldpath.Path) bool {
		return !tree.IsKey(field) && !tree.Within(field, tree.Path("metadata")) && !tree.Within(field, statusPath)
	})
	defaults, err := e.defaultsAmong(server, tree.Paths(suspects), content)
	return fields.Difference(defaults), err
}

// defaultsAmong returns the fields that the server puts back when they are
// removed. It halves each group that the object is invalid without.
func (e *ownerEdit) defaultsAmong(server Server, fields []fieldpath.Path, content *tree.Finder) (*fieldpath.Set, error) {
	defaults := fieldpath.NewSet()
	groups := [][]fieldpath.Path{fields}
	for i := 0; i < min(len(groups), defaultProbes); i++ {
		group, without := groups[i], tree.Copy(e.live.Content)
		for _, field := range group {
			tree.Prune(without, field)
		}
		result, err := server.DryRun(Write{Verb: VerbRewrite, Manager: ownership.TransferManager, Content: without})
		switch half := len(group) / 2; {
		case err == nil:
			back := tree.NewFinder(result.Content)
			for _, field := range group {
				if tree.Equal(back.Value(field), content.Value(field)) {
					defaults.Insert(field)
				}
			}
		case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsForbidden(err):
			return defaults, err
		case half > 0:
			groups = append(groups, group[:half], group[half:])
		}
	}
	return defaults, nil
}
