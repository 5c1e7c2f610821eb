package fieldwarden

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A RefusedError says that ownership stopped the step of one object: it is
// somebody else's, fields conflict, or it is being deleted.
type RefusedError struct {
	Object plan.Ref
	Source plan.Source
	plan.Refusal
}

// Error names the object, the owner or the fields, and what would proceed.
func (e *RefusedError) Error() string {
	details := []string{e.Message}
	for _, conflict := range e.Conflicts {
		details = append(details, fmt.Sprintf("%s is owned by %s", conflict.Path, conflict.Manager))
	}
	return describe(e.Object, e.Source, details, e.Remedies)
}

// Unwrap returns, for conflicting fields, the 409 that a server would give, so
// that [apierrors.IsConflict] is true. Other refusals wrap nothing: code that
// retries conflicts should not retry those.
func (e *RefusedError) Unwrap() error {
	if e.Reason != plan.Conflicting {
		return nil
	}
	details := &metav1.StatusDetails{Name: e.Object.Name, Group: e.Object.GroupVersionKind().Group, Kind: e.Object.Kind}
	for _, conflict := range e.Conflicts {
		details.Causes = append(details.Causes, metav1.StatusCause{
			Type:    metav1.CauseTypeFieldManagerConflict,
			Message: fmt.Sprintf("conflict with %q", conflict.Manager.Name),
			Field:   conflict.Path,
		})
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    http.StatusConflict,
		Reason:  metav1.StatusReasonConflict,
		Message: e.Message,
		Details: details,
	}}
}

// A FailedError says that an error stopped the step of one object: a bad
// manifest, an invalid object, a denial, or a request that went wrong.
type FailedError struct {
	Object plan.Ref
	Source plan.Source
	plan.Failure
	// Err is the cause, such as the server's own error.
	Err error
}

// Error names the object, the cause, and what would fix it.
func (e *FailedError) Error() string {
	return describe(e.Object, e.Source, append(strings.Split(e.Message, "\n"), e.Hints...), e.Remedies)
}

// Unwrap returns Err.
func (e *FailedError) Unwrap() error { return e.Err }

// resultOf returns a run's plan, and an error for each step that did not go ahead.
func resultOf(report batch.Report) (*plan.Plan, error) {
	errs := errorsOf(report)
	if report.Rollback != nil {
		for _, err := range errorsOf(*report.Rollback) {
			errs = append(errs, fmt.Errorf("rolling back: %w", err))
		}
	}
	return &report.Plan, errors.Join(errs...)
}

func errorsOf(report batch.Report) (errs []error) {
	if report.Err != nil {
		errs = append(errs, report.Err)
	}
	for i, step := range report.Plan.Steps {
		if step.Refusal != nil {
			errs = append(errs, &RefusedError{Object: step.Object, Source: step.Source, Refusal: *step.Refusal})
		}
		if step.Failure != nil {
			errs = append(errs, &FailedError{Object: step.Object, Source: step.Source, Failure: *step.Failure, Err: report.Causes[i]})
		}
	}
	return errs
}

func describe(object plan.Ref, source plan.Source, details []string, remedies []plan.Remedy) string {
	where := object.String()
	if source.File != "" {
		where += " (" + source.String() + ")"
	}
	if len(remedies) > 0 {
		options := make([]string, len(remedies))
		for i, remedy := range remedies {
			options[i] = asOption(remedy)
		}
		details = append(details, "to proceed, set "+strings.Join(options, " and "))
	}
	return where + ": " + strings.Join(details, "; ")
}

// asOption spells a remedy as a field of [Options] or [RestoreOptions], such as TakeOver: []string{"helm"}.
func asOption(remedy plan.Remedy) string {
	field := goName(remedy.Flag, "-")
	switch {
	case remedy.Value == "":
		return field + ": true"
	case remedy.Flag == "revert":
		return "Revert: Revert" + strings.ReplaceAll(goName(remedy.Value, ","), "ManualUnowned", "All")
	case remedy.Flag == "adopt":
		field = "AdoptFrom"
	}
	return fmt.Sprintf("%s: []string{%q}", field, remedy.Value)
}

func goName(words, separator string) (name string) {
	for word := range strings.SplitSeq(words, separator) {
		if word != "" {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return name
}
