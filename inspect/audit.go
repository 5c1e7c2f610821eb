package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// AuditOptions shape an audit. All are optional.
type AuditOptions struct {
	// Deployers name the managers that deploy, the most current first. Without
	// them, each object's deployer is worked out from its marks and entries.
	Deployers []string
	// Trust names managers that are never in the way.
	Trust []string
	// Person names more managers whose writes are edits by hand.
	Person []string
	// Blames is for how many objects Report.Blames holds the blame. Those with
	// findings come first.
	Blames int
}

// Audit looks for faults of ownership in live objects. It reads their metadata
// only, unless it is asked for blames or an object has no entries. Kinds that
// cannot be listed are named in the report, and the rest is still scanned.
func (c *Client) Audit(ctx context.Context, selection Selection, options AuditOptions) (*Report, error) {
	scope, err := c.resolve(ctx, selection)
	if err != nil {
		return nil, err
	}
	a := &liveAudit{Client: c, scope: scope, tally: newTally(options), tracked: map[cluster.Resource]bool{}}
	skipped, err := (&scanner{scope: scope, client: c, metadataOnly: true, visit: func(found scanned) { a.visit(ctx, found) }}).run(ctx)
	if err != nil {
		return nil, err
	}
	a.auditBare(ctx)
	blames := a.blame(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	report := a.tally.report()
	slices.Sort(a.warnings)
	report.Skipped, report.Warnings, report.Blames = skipped, slices.Compact(a.warnings), blames
	return report, nil
}

type liveAudit struct {
	*Client
	scope *scope
	tally *tally

	mu sync.Mutex
	// bare are the objects with no entries, whose content has to show whether they were wiped.
	bare []scanned
	// tracked holds the kinds that were seen to have entries.
	tracked  map[cluster.Resource]bool
	audited  []audited[cluster.Key]
	warnings []string
}

// An audited is an object whose blame may be wanted, and the means to get it.
type audited[T any] struct {
	ref      plan.Ref
	troubled bool
	handle   T
}

// firstAudited returns up to n objects, those with findings first.
func firstAudited[T any](objects []audited[T], n int) []audited[T] {
	slices.SortStableFunc(objects, func(a, b audited[T]) int {
		return cmp.Or(compareBools(b.troubled, a.troubled), compareRefs(a.ref, b.ref))
	})
	return objects[:min(max(n, 0), len(objects))]
}

func (a *liveAudit) visit(ctx context.Context, found scanned) {
	suspect := mayBeWiped(found.Object)
	if !suspect {
		a.auditObject(ctx, found, false)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if suspect {
		a.bare = append(a.bare, found)
	} else if len(found.Entries) > 0 {
		a.tracked[found.key.Resource] = true
	}
}

func (a *liveAudit) auditObject(ctx context.Context, found scanned, wiped bool) {
	known := a.factsOf(ctx, a.scope.catalog, found.key.Resource.GroupVersionKind)
	known.wiped = wiped
	troubled := a.tally.add(found.Object, plan.Source{}, known)
	if a.tally.options.Blames > 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.audited = append(a.audited, audited[cluster.Key]{found.key.Ref(), troubled, found.key})
	}
}

// factsOf returns what a server says of a kind.
func (c *Client) factsOf(ctx context.Context, catalog *cluster.Catalog, kind schema.GroupVersionKind) facts {
	return facts{
		removal: func(apiVersion string) string {
			if catalog.Removed(schema.FromAPIVersionAndKind(apiVersion, kind.Kind)) {
				return "which the server no longer serves"
			}
			return ""
		},
		isArm: func(field fieldpath.Path) bool {
			if isBuiltin(kind) {
				return false
			}
			served, err := c.cluster.Model(ctx, kind)
			return err == nil && served.IsArm(field)
		},
	}
}

func (a *liveAudit) warn(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

func (a *liveAudit) auditBare(ctx context.Context) {
	var suspects []scanned
	var keys []cluster.Key
	for _, found := range a.bare {
		if a.keepsEntries(ctx, found.key.Resource) {
			suspects, keys = append(suspects, found), append(keys, found.key)
		} else {
			a.auditObject(ctx, found, false)
		}
	}
	a.read(ctx, keys, func(i int, whole *ownership.Object) {
		a.auditObject(ctx, suspects[i], whole != nil && len(whole.Entries) == 0 && hasFields(whole))
	})
}

// keepsEntries tells wiped objects from those of an aggregated API that keeps
// no managedFields at all.
func (a *liveAudit) keepsEntries(ctx context.Context, resource cluster.Resource) bool {
	if keeps, known := a.tracked[resource]; known || isBuiltin(resource.GroupVersionKind) {
		return keeps || !known
	}
	definitions := cluster.Resource{GroupVersionKind: kinds.CRD.WithVersion("v1"), Plural: "customresourcedefinitions"}
	// The warning below covers a failure.
	definition, _ := a.cluster.Get(ctx, cluster.Key{Resource: definitions, Name: resource.Plural + "." + resource.Group})
	a.tracked[resource] = definition != nil
	if definition == nil {
		a.warn("no %s has managedFields; its server may keep none, so there was nothing to audit", resource.GroupKind())
	}
	return definition != nil
}

// read gets whole objects. It gives visit nil for one that it cannot read.
func (a *liveAudit) read(ctx context.Context, keys []cluster.Key, visit func(i int, object *ownership.Object)) {
	a.cluster.Read(ctx, keys, func(i int, raw cluster.Raw, err error) {
		var object *ownership.Object
		if raw != nil && err == nil {
			object, err = raw.Object(keys[i].Resource)
		}
		if err != nil {
			a.warn("%s could not be read in full: %v", keys[i].Ref(), err)
		}
		visit(i, object)
	})
}

func (a *liveAudit) blame(ctx context.Context) []*Blame {
	var keys []cluster.Key
	shapes := map[cluster.Resource]model.Shape{}
	for _, object := range firstAudited(a.audited, a.tally.options.Blames) {
		key := object.handle
		if _, known := shapes[key.Resource]; !known {
			shapes[key.Resource] = a.shape(ctx, key.Resource.GroupVersionKind)
		}
		keys = append(keys, key)
	}
	blames := make([]*Blame, len(keys))
	a.read(ctx, keys, func(i int, object *ownership.Object) {
		if object != nil {
			blames[i] = filter{}.blame(object, shapes[keys[i].Resource])
		}
	})
	return slices.DeleteFunc(blames, func(blame *Blame) bool { return blame == nil })
}

// mayBeWiped leaves out the objects that normally have no entries.
func mayBeWiped(object *ownership.Object) bool {
	if len(object.Entries) > 0 {
		return false
	}
	s := deployer.Find(object, deployer.Hints{})
	return !s.Controlled() && (!kinds.BornEmpty(object.GroupKind()) || s.Marked() || tree.Has(object.Content, lastAppliedPath))
}

// hasFields reports whether there is anything in an object to hand over.
func hasFields(object *ownership.Object) (found bool) {
	kind := kinds.Of(object.GroupKind())
	divide(object.Content, nil, model.Shape{}).walk(func(n *node) {
		found = found || n.isField() && !tree.Empty(n.value) && !kind.Keeps(n.path, object.Content) && !model.IsDeletionStamp(n.path)
	})
	return found
}
