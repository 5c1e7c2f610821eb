package model

import (
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// mergeErrors start the messages of the server's merge code.
var mergeErrors = []string{
	"failed to create typed", "failed to convert", "failed to prune", "failed to merge", "failed to compare",
	"failed to create manager", "failed to get field set", "request to convert", ".",
}

// IsMergeError reports whether err is a 500 from the server's merge code, which
// is how it rejects a repeated list key or an unknown field. Sending the same
// request again gives the same answer.
func IsMergeError(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Code != http.StatusInternalServerError {
		return false
	}
	message := strings.TrimPrefix(status.ErrStatus.Message, "errors:\n  ")
	for _, prefix := range mergeErrors {
		if strings.HasPrefix(message, prefix) {
			return true
		}
	}
	return false
}

// IsDenial reports whether admission said no. A webhook may give any code.
func IsDenial(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Code == http.StatusTooManyRequests {
		return false
	}
	message := status.ErrStatus.Message
	return strings.HasPrefix(message, `admission webhook "`) || strings.Contains(message, "ValidatingAdmissionPolicy '")
}
