package projection

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
)

// readError words an error of the backing server for users of the view. name is empty for a collection.
func (p *projector) readError(ctx context.Context, name string, err error) error {
	return p.translate(ctx, name, err, "")
}

// writeError is readError for a request that stores something.
func (p *projector) writeError(ctx context.Context, name string, err error) error {
	return p.translate(ctx, name, err, "; the write may or may not have been stored")
}

func (p *projector) translate(ctx context.Context, name string, err error, ifUnanswered string) error {
	var answer *apierrors.StatusError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return apierrors.NewTimeoutError(p.subject(name)+": the backing server did not answer in time"+ifUnanswered, 0)
	case !errors.As(err, &answer):
		// The cause has the address and path of the backing object, which are for the operator.
		klog.FromContext(ctx).Error(err, "A request to the backing server failed", "resource", p.resource, "name", name)
		return apierrors.NewServiceUnavailable(p.subject(name) + ": the backing server did not answer" + ifUnanswered)
	case answer.ErrStatus.Code == http.StatusUnauthorized:
		// A 401 would tell the client that its own credentials are bad.
		return apierrors.NewServiceUnavailable(p.subject(name) + ": the backing server refuses the projection's credentials")
	}
	return &apierrors.StatusError{ErrStatus: p.translateStatus(name, answer.ErrStatus)}
}

func (p *projector) subject(name string) string {
	if name == "" {
		return p.resource.String()
	}
	return fmt.Sprintf("%s %q", p.resource, name)
}

func (p *projector) translateStatus(name string, original metav1.Status) metav1.Status {
	status := *original.DeepCopy()
	backingKind := schema.GroupKind{Group: p.backing.Resource.Group, Kind: p.backing.Kind}
	from, to := " "+strconv.Quote(p.backing.NamePrefix+name), " "+strconv.Quote(name)
	reword := strings.NewReplacer(
		p.backing.Resource.GroupResource().String()+from, p.resource.String()+to,
		backingKind.String()+from, p.kind.GroupKind().String()+to,
	)
	status.Message = reword.Replace(status.Message)
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	details := status.Details
	if details.Kind == "namespaces" {
		return status
	}
	if status.Code == http.StatusNotFound && !isMissingObject(original) {
		status.Message = "the backing resource is not served"
	}
	for i, cause := range details.Causes {
		if path := p.viewPath(cause.Field); path != cause.Field {
			details.Causes[i].Field = path
			status.Message = strings.Replace(status.Message, cause.Field+": ", path+": ", 1)
		}
	}
	details.Group, details.Kind, details.Name, details.UID = p.kind.Group, p.resource.Resource, name, ""
	if status.Reason == metav1.StatusReasonInvalid {
		details.Kind = p.kind.Kind
	}
	if !strings.Contains(status.Message, p.kind.Group+to) {
		status.Message = p.subject(name) + ": " + status.Message
	}
	return status
}

// isMissingObject tells the 404 of an object from that of a resource, which has no Status of the server's.
func isMissingObject(status metav1.Status) bool {
	return status.Code == http.StatusNotFound && status.Details != nil && status.Details.Name != "" &&
		status.Details.Kind != "namespaces" &&
		!slices.ContainsFunc(status.Details.Causes, func(cause metav1.StatusCause) bool {
			return cause.Type == metav1.CauseTypeUnexpectedServerResponse
		})
}

func isMissing(err error) bool {
	var answer *apierrors.StatusError
	return errors.As(err, &answer) && isMissingObject(answer.ErrStatus)
}

// viewPath names a field of the backing object as the view does, where the mapping can tell.
func (p *projector) viewPath(backingPath string) string {
	if mapping, ok := p.mapping.(pathMapping); ok {
		return mapping.ViewPath(backingPath)
	}
	return backingPath
}
