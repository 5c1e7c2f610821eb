package guarded

import (
	"cmp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/planner"
)

// An Option gives consents for one call of Apply, Patch, Update, Delete or DeleteAllOf.
// A client that is not guarded ignores it.
type Option struct{ rule fieldwarden.Rule }

// Share lets one call add to another owner's object, without claiming it. The call writes as
// its manager's name with "/shared" appended. It never allows a delete.
var Share = Allow(fieldwarden.Rule{Share: new(true)})

// Allow gives the consents of a rule for one call, on top of those of the client's options:
//
//	c.Delete(ctx, pod, guarded.Allow(fieldwarden.Rule{AdoptFrom: []string{"StatefulSet/db"}}))
func Allow(rule fieldwarden.Rule) Option { return Option{rule} }

// ApplyToApply makes an Option a [client.ApplyOption].
func (Option) ApplyToApply(*client.ApplyOptions) {}

// ApplyToPatch makes an Option a [client.PatchOption].
func (Option) ApplyToPatch(*client.PatchOptions) {}

// ApplyToUpdate makes an Option a [client.UpdateOption].
func (Option) ApplyToUpdate(*client.UpdateOptions) {}

// ApplyToDelete makes an Option a [client.DeleteOption].
func (Option) ApplyToDelete(*client.DeleteOptions) {}

// ApplyToDeleteAllOf makes an Option a [client.DeleteAllOfOption].
func (Option) ApplyToDeleteAllOf(*client.DeleteAllOfOptions) {}

// allowedBy returns the rules of those of a call's options that are ours.
func allowedBy[T any](opts []T) (rules []fieldwarden.Rule) {
	for _, opt := range opts {
		if ours, ok := any(opt).(Option); ok {
			rules = append(rules, ours.rule)
		}
	}
	return rules
}

// withOption appends without touching the caller's slice.
func withOption[T any](opts []T, more ...T) []T { return append(slices.Clip(opts), more...) }

// compile checks options as the root package does. Each call sets its own manager in the result.
func compile(options fieldwarden.Options) (planner.Rules, error) {
	options.FieldManager = cmp.Or(options.FieldManager, "named-by-each-call")
	checked, err := new(fieldwarden.Client).With(options)
	if err != nil {
		return planner.Rules{}, err
	}
	return batch.RulesOf(checked), nil
}
