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

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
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
	goal := planner.Transfer{From: options.From, To: options.To, Paths: paths, Unowned: options.Unowned}
	var seen sync.Map // the managers that have an entry on some object
	result, err := c.change(ctx, selection, options.DryRun, func(object *ownership.Object, named bool, _ *cluster.Catalog) planner.Goal {
		for _, entry := range object.Entries {
			seen.Store(entry.Manager, true)
		}
		if !named && !goal.Concerns(object) {
			return nil
		}
		one := goal
		one.Named = named
		return one
	})
	if result.Steps != nil { // Otherwise the scan failed, and may have missed a manager.
		result.Warnings = append(result.Warnings, options.misses(result, &seen)...)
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
func (o TransferOptions) misses(result *plan.Plan, seen *sync.Map) (warnings []string) {
	var managers []string
	for name := range seen.Range {
		managers = append(managers, fmt.Sprintf("%q", name))
	}
	slices.Sort(managers)
	for _, name := range o.From {
		if _, found := seen.Load(name); !found && len(managers) > 0 {
			warnings = append(warnings, fmt.Sprintf("%q has no managedFields entry on these objects; their managers are %s",
				name, strings.Join(managers, ", ")))
		}
	}
	idle := !slices.ContainsFunc(result.Steps, func(step plan.Step) bool { return step.Action != plan.Unchanged })
	if idle && warnings == nil && len(o.Paths) > 0 && len(managers) > 0 {
		warnings = append(warnings, "the paths match no field that can be transferred; an atomic list or map moves only as a whole")
	}
	return warnings
}

// Repair relabels the entries that name an API version that the server no
// longer serves, with the version that it prefers. Such entries break every
// apply, and any other write erases them. The result is as [Client.Transfer]'s.
func (c *Client) Repair(ctx context.Context, selection Selection, options RepairOptions) (*plan.Plan, error) {
	return c.change(ctx, selection, options.DryRun, func(object *ownership.Object, named bool, catalog *cluster.Catalog) planner.Goal {
		if named || slices.ContainsFunc(object.Entries, func(entry ownership.Entry) bool {
			return catalog.Removed(schema.FromAPIVersionAndKind(entry.APIVersion, object.GroupKind().Kind))
		}) {
			return planner.Relabel{}
		}
		return nil
	})
}
