package fieldwarden

import (
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/plan"
)

// ConditionType is the Type of what [Condition] returns.
const ConditionType = "Applied"

// maxConditionMessage is the server's limit, in bytes.
const maxConditionMessage = 32768

var (
	refusalReasons = map[plan.RefusalReason]string{
		plan.Foreign: "OwnershipRefused", plan.Conflicting: "FieldConflict", plan.Terminating: "Terminating",
	}
	failureReasons = map[plan.FailureReason]string{plan.Invalid: "Invalid", plan.Denied: "Denied", plan.NotReady: "NotReady"}
)

// Condition describes the result of a write, for the status of the object that asked for it.
// A nil error gives the status True and the reason Applied. Any other gives False, the error's
// text, and one of the reasons OwnershipRefused, FieldConflict, Terminating, Invalid, Denied,
// NotReady and Error.
//
// Set its ObservedGeneration, and pass it to meta.SetStatusCondition.
func Condition(err error) metav1.Condition {
	condition := metav1.Condition{Type: ConditionType, Status: metav1.ConditionTrue, Reason: "Applied", LastTransitionTime: metav1.Now()}
	if err == nil {
		return condition
	}
	message := err.Error()
	condition.Status, condition.Reason = metav1.ConditionFalse, conditionReason(err)
	condition.Message = strings.ToValidUTF8(message[:min(len(message), maxConditionMessage)], "")
	return condition
}

func conditionReason(err error) string {
	if refused, ok := errors.AsType[*RefusedError](err); ok && refusalReasons[refused.Reason] != "" {
		return refusalReasons[refused.Reason]
	}
	if failed, ok := errors.AsType[*FailedError](err); ok && failureReasons[failed.Reason] != "" {
		return failureReasons[failed.Reason]
	}
	return "Error"
}
