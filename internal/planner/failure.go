package planner

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An invalidError is a fault in a manifest that we found ourselves.
type invalidError string

func (e invalidError) Error() string { return string(e) }

// Invalid returns an error that [Describe] takes for a fault in the manifest.
func Invalid(text string) error { return invalidError(text) }

// Failed is the decision that an error stops an object. Contents are the object's
// states, whose values the error may quote.
func Failed(err error, contents ...tree.Map) Decision {
	err = secret.NewScrubber(contents...).Error(err)
	return Decision{Step: plan.Step{Action: plan.Fail, Failure: Describe(err)}, Cause: err}
}

func (d *decider) fail(err error) {
	d.Step.Action, d.Write, d.Cause = plan.Fail, nil, d.scrubber().Error(err)
	d.Step.Failure = Describe(d.Cause)
	if d.live == nil && apierrors.IsInvalid(err) && !apierr.IsDenial(err) {
		d.Step.Failure.Message, d.Step.Failure.Paths = d.describeCauses(parseCauses(err))
	}
}

func (d *decider) scrubber() secret.Scrubber {
	if d.live == nil {
		return secret.NewScrubber(d.manifest)
	}
	return secret.NewScrubber(d.manifest, d.live.Content)
}

func (d *decider) scrub(text string) string { return d.scrubber().Text(text) }

// mergeHints explain the errors of the merge code, which speak its own language.
var mergeHints = []struct {
	message apierr.Message
	hint    string
}{
	{apierr.DuplicateKey, "a list holds this key twice: keep one of the items"},
	{apierr.UnknownField, "this kind has no such field: check its spelling and its indentation"},
	{apierr.SetOfObjects, "the CRD declares this list of objects to be a set, " +
		"which server-side apply cannot read: give it x-kubernetes-list-type atomic, or map with keys"},
	{apierr.MissingKey, "every item of this list must have the list's key field, such as name"},
}

// Describe turns an error, which must hold no Secret's value, into a Failure.
func Describe(err error) *plan.Failure {
	failure := &plan.Failure{Reason: plan.Errored, Message: err.Error()}
	_, ours := errors.AsType[invalidError](err)
	switch {
	case apierr.IsDenial(err) || apierrors.IsForbidden(err):
		failure.Reason = plan.Denied
		// An older server gives no reason when it denies an apply the right to create.
		if apierr.ForbiddenWithoutReason.In(failure.Message) {
			failure.Hints = []string{"you cannot create this object: applying a new object needs the verb create as well as patch"}
		}
	case ours || apierr.IsMergeError(err):
		failure.Reason = plan.Invalid
		failure.Message = apierr.TrimMergeError(failure.Message)
		for _, row := range mergeHints {
			if row.message.In(failure.Message) {
				failure.Hints = append(failure.Hints, row.hint)
			}
		}
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err):
		failure.Reason = plan.Invalid
	}
	return failure
}

// CheckOffline finds the faults in a manifest that need no dry run, for a step
// that has to wait for another.
func CheckOffline(manifest tree.Map, schema *model.Model) error {
	manifest = tree.Copy(manifest)
	schema.DropNulls(manifest)
	if err := schema.Validate(manifest); err != nil {
		return Invalid(secret.NewScrubber(manifest).Text(err.Error()))
	}
	return nil
}
