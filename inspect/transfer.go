package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// TransferOptions say which fields go to whom. They need To, and From or Unowned.
type TransferOptions struct {
	// From names the managers that give their fields up, exactly. Naming To here
	// merges its Update entries into its Apply entry.
	From []string
	// Unowned hands over what nobody owns, apart from the server's defaults.
	Unowned bool
	// To is the manager that gets them. Its next apply removes those that its
	// manifest lacks.
	To string
	// Paths, such as .spec.containers[name=app].image, limit it to what lies below them.
	Paths []string
	// DryRun has the server check each write, and stores nothing.
	DryRun bool
}

// RepairOptions shape a repair.
type RepairOptions struct {
	// DryRun has the server check each write, and stores nothing.
	DryRun bool
}

// Transfer gives fields new owners, and changes no value. What a take-over
// keeps, such as finalizers and the replica count, stays with its old owner,
// unless the new one sets it too or a path names that very field. When the
// manager that fieldwarden's owner annotation names has given up all its
// fields, fieldwarden's annotations are removed.
//
// The plan has a step for each object that was named or had something to hand
// over. Objects are written one by one, each conditionally, so a step that
// fails stops no other. The error then joins the causes. The plan is never nil.
func (c *Client) Transfer(ctx context.Context, selection Selection, options TransferOptions) (*plan.Plan, error) {
	paths, err := parsePaths(options.Paths)
	if err = errors.Join(err, options.validate(selection)); err != nil {
		return &plan.Plan{}, err
	}
	h := handover{from: options.From, to: options.To, paths: paths}
	var seen sync.Map // the managers that have an entry on some object
	result, err := c.mend(ctx, selection, mending{
		dryRun: options.DryRun,
		concerns: func(object *ownership.Object, _ *cluster.Catalog) bool {
			for _, entry := range object.Entries {
				seen.Store(entry.Manager, true)
			}
			return options.Unowned || slices.ContainsFunc(object.Entries, h.gives) || slices.Contains(h.from, annotatedOwner(object.Content))
		},
		edit: func(o *objectServer, e *edit) (err error) {
			// Any write would erase the entries that name an unserved version.
			relabel(e, o.catalog)
			relabelled := len(e.step.Reasons)
			unowned := fieldpath.NewSet()
			if options.Unowned {
				if unowned, err = o.unowned(e); err != nil {
					return fmt.Errorf("telling leftovers from defaults: %w", err)
				}
			}
			if h.move(e, unowned, o.sameIn); len(e.step.Reasons) == relabelled {
				e.step.Reasons = nil
			}
			return o.unread
		},
	})
	if result.Steps != nil { // Otherwise the scan failed, and may have missed a manager.
		result.Warnings = append(result.Warnings, h.misses(result, &seen)...)
	}
	return result, err
}

func (o TransferOptions) validate(selection Selection) error {
	var problems []error
	if len(selection.Targets) == 0 && !selection.hasSelector() {
		problems = append(problems, errors.New("a transfer needs objects, kinds or a label selector"))
	}
	if len(o.From) == 0 && !o.Unowned {
		problems = append(problems, errors.New("a transfer needs a manager to take fields from, or the unowned ones"))
	}
	if o.To == "" || slices.Contains(o.From, "") {
		problems = append(problems, errors.New("the name of a manager cannot be empty"))
	}
	if invalid := metav1validation.ValidateFieldManager(o.To, field.NewPath("to")); len(invalid) > 0 {
		problems = append(problems, fmt.Errorf("%q cannot be the name of a manager: %s", o.To, invalid[0].Detail))
	}
	return errors.Join(problems...)
}

// misses explains a transfer that found nothing, which is often a typing error.
func (h handover) misses(result *plan.Plan, seen *sync.Map) (warnings []string) {
	var managers []string
	for name := range seen.Range {
		managers = append(managers, fmt.Sprintf("%q", name))
	}
	slices.Sort(managers)
	for _, name := range h.from {
		if _, found := seen.Load(name); !found && len(managers) > 0 {
			warnings = append(warnings, fmt.Sprintf("%q has no entry on these objects; their managers are %s", name, strings.Join(managers, ", ")))
		}
	}
	idle := !slices.ContainsFunc(result.Steps, func(step plan.Step) bool { return step.Action != plan.Unchanged })
	if idle && warnings == nil && len(h.paths) > 0 && len(managers) > 0 {
		warnings = append(warnings, "the paths name nothing that could be handed over; a part of an atomic value moves only with the whole")
	}
	return warnings
}

// Repair relabels the entries that name an API version that the server no
// longer serves, with the version that it prefers. Such entries break every
// apply, and any other write erases them. The result is as [Client.Transfer]'s.
func (c *Client) Repair(ctx context.Context, selection Selection, options RepairOptions) (*plan.Plan, error) {
	return c.mend(ctx, selection, mending{
		dryRun: options.DryRun,
		concerns: func(object *ownership.Object, catalog *cluster.Catalog) bool {
			e := newEdit(object)
			relabel(e, catalog)
			return len(e.step.Reasons) > 0
		},
		edit: func(o *objectServer, e *edit) error {
			relabel(e, o.catalog)
			return nil
		},
	})
}

func relabel(e *edit, catalog *cluster.Catalog) {
	ref := refOf(e.live.Content)
	entries, replaced := planner.Relabel(e.entries, ref.APIVersion, func(apiVersion string) bool {
		return !catalog.Removed(schema.FromAPIVersionAndKind(apiVersion, ref.Kind))
	})
	if len(replaced) > 0 {
		e.entries = entries
		e.explain("repair/unserved-version", "relabels the entries of %s, which is no longer served, as %s", strings.Join(replaced, " and "), ref.APIVersion)
	}
}

// sameIn reads the object in two API versions to compare a field. One that
// neither holds is a mere record, which may move.
func (o *objectServer) sameIn(field fieldpath.Path, from, to string) bool {
	return o.view(from).Has(field) == o.view(to).Has(field)
}

func (o *objectServer) view(apiVersion string) *tree.Finder {
	if o.views[apiVersion] != nil {
		return o.views[apiVersion]
	}
	key, content := o.key, tree.Map{}
	key.Resource.GroupVersionKind = schema.FromAPIVersionAndKind(apiVersion, key.Resource.Kind)
	if object, err := o.get(key); err != nil {
		o.unread = fmt.Errorf("reading it as %s: %w", apiVersion, err)
	} else {
		content = object.Content
	}
	o.views[apiVersion] = tree.NewFinder(content)
	return o.views[apiVersion]
}
