package planner

import (
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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

func (d *decider) fail(err error) {
	d.Step.Action, d.Write, d.Cause = plan.Fail, nil, d.scrubber().Error(err)
	d.Step.Failure = Describe(d.Cause)
	if d.live == nil && apierrors.IsInvalid(err) && !model.IsDenial(err) {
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
var mergeHints = []struct{ phrase, hint string }{
	{"duplicate entries for key", "a list holds this key twice: keep one of the items"},
	{"field not declared in schema", "this kind has no such field: check its spelling and its indentation"},
	{"associative list without keys has an element that's a map type", "the CRD declares this list of objects to be a set, " +
		"which server-side apply cannot read: give it x-kubernetes-list-type atomic, or map with keys"},
	{"omits key field", "every item of this list needs its key"},
	{"omits all key fields", "every item of this list needs its key"},
}

var (
	// mergePreamble is how the server introduces them.
	mergePreamble = regexp.MustCompile(`^failed to create typed patch object \([^)]*\): (errors:\n)?`)
	// goValue is how the merge code prints a value, which may be a Secret's.
	goValue = regexp.MustCompile(`(?m)got &(\{|value\.).*$`)
)

// Describe turns an error, which must hold no Secret's value, into a Failure.
func Describe(err error) *plan.Failure {
	failure := &plan.Failure{Reason: plan.Errored, Message: err.Error()}
	_, ours := errors.AsType[invalidError](err)
	switch {
	case model.IsDenial(err) || apierrors.IsForbidden(err):
		failure.Reason = plan.Denied
		// An older server gives no reason when it denies an apply the right to create.
		if strings.HasSuffix(failure.Message, " is forbidden: ") {
			failure.Hints = []string{"you cannot create this object: an apply of a new one needs the verb create as well as patch"}
		}
	case ours || model.IsMergeError(err):
		failure.Reason = plan.Invalid
		message := mergePreamble.ReplaceAllString(strings.TrimPrefix(failure.Message, "errors:\n"), "")
		failure.Message = strings.TrimSpace(strings.ReplaceAll(goValue.ReplaceAllString(message, "got something else"), "\n  ", "\n"))
		for _, row := range mergeHints {
			if strings.Contains(failure.Message, row.phrase) {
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
