package guarded

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
)

// A mark holds the annotations that say whose an object is. A nil mark changes nothing.
type mark map[string]string

func (c *guardedClient) markOf(ctx context.Context, manager string) (mark, error) {
	user, err := c.userFor(ctx, manager)
	if user == "" {
		return mark{ownership.OwnerAnnotation: manager}, err
	}
	return mark{ownership.OwnerAnnotation: manager, ownership.UserAnnotation: user}, nil
}

// markToKeep returns the mark that an update or a patch has to leave on an object of a manager's.
// A reconciler that sets all annotations would remove it, and then be refused its own object.
func (c *guardedClient) markToKeep(ctx context.Context, w plainWrite, current client.Object, manager string) (mark, error) {
	after := w.argument
	if w.sendFinalizers == nil && after.GetUID() == "" {
		after = current // The argument of a raw patch may have only a name.
	}
	annotated := current.GetAnnotations()[ownership.OwnerAnnotation] == manager
	if w.deletes || metav1.GetControllerOfNoCopy(after) != nil || !annotated && manager != ownership.KubebuilderManager {
		return nil, nil
	}
	return c.markOf(ctx, manager)
}

func (m mark) putOn(obj client.Object) {
	if m == nil {
		return
	}
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	delete(annotations, ownership.UserAnnotation)
	maps.Copy(annotations, m)
	obj.SetAnnotations(annotations)
}
