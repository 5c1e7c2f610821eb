package fieldwarden

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAConditionIsValidAndNamesTheSortOfError(t *testing.T) {
	for reason, err := range map[string]error{
		"Applied":          nil,
		"OwnershipRefused": fmt.Errorf("wrapped: %w", &RefusedError{Refusal: plan.Refusal{Reason: plan.Foreign}}),
		"FieldConflict":    errors.Join(&RefusedError{Refusal: plan.Refusal{Reason: plan.Conflicting}}),
		"Denied":           &FailedError{Failure: plan.Failure{Reason: plan.Denied}},
		"Error":            errors.New(strings.Repeat("€", 20000)),
	} {
		condition := Condition(err)
		problems := validation.ValidateCondition(condition, field.NewPath("condition"))
		if condition.Reason != reason || (condition.Status == metav1.ConditionTrue) != (err == nil) || len(problems) > 0 {
			t.Errorf("%s: got %s and %s, with the problems %v", reason, condition.Status, condition.Reason, problems)
		}
	}
}

func TestErrorsNameOptionsAndNotFlags(t *testing.T) {
	for remedy, want := range map[plan.Remedy]string{
		{Flag: "force-conflicts"}:                 "ForceConflicts: true",
		{Flag: "adopt", Value: "Shop/one"}:        `AdoptFrom: []string{"Shop/one"}`,
		{Flag: "take-over", Value: "helm"}:        `TakeOver: []string{"helm"}`,
		{Flag: "revert", Value: "unowned"}:        "Revert: RevertUnowned",
		{Flag: "revert", Value: "manual,unowned"}: "Revert: RevertAll",
	} {
		err := &RefusedError{Refusal: plan.Refusal{Remedies: []plan.Remedy{remedy}}}
		if !strings.HasSuffix(err.Error(), "to proceed, set "+want) {
			t.Errorf("%v gives %q", remedy, err)
		}
	}
}
