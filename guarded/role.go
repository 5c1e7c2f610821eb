package guarded

import (
	"context"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
)

// A role is what our rights say about a kind of parent.
type role int

const (
	// roleSaysNothing is for a built-in kind, which many operators share, and for an administrator.
	roleSaysNothing role = iota
	roleOfItsOperator
	roleOfAReader
)

// roleLife is how long an answer is kept. Roles change with an upgrade of the operator.
const roleLife = 10 * time.Minute

type kindInNamespace struct {
	kind      schema.GroupKind
	namespace string
}

// roleFor asks the server whether we are the operator of a custom kind. Only that one is given the
// right to update the kind's status or finalizers, and kubebuilder generates both.
func (c *guardedClient) roleFor(ctx context.Context, kind schema.GroupVersionKind, namespace string) (role, error) {
	if kinds.BuiltIn(kind.Group) {
		return roleSaysNothing, nil
	}
	key := kindInNamespace{kind.GroupKind(), namespace}
	known, _ := c.roles.Get(key)
	if found, ok := known.(role); ok {
		return found, nil
	}
	found, err := c.askForRole(ctx, key)
	if err != nil {
		return found, fmt.Errorf("asking whether this program is the operator of %s: %w", key.kind, err)
	}
	c.roles.Add(key, found, roleLife)
	return found, nil
}

func (c *guardedClient) askForRole(ctx context.Context, key kindInNamespace) (role, error) {
	parent, err := c.cluster.Preferred(ctx, key.kind)
	if cluster.IsUnknownKind(err) {
		return roleSaysNothing, nil
	} else if err != nil {
		return roleSaysNothing, err
	}
	for _, question := range []struct {
		verb, resource, subresource string
		ifAllowed                   role
	}{
		{"update", "*", "", roleSaysNothing},
		{"update", parent.Plural, "status", roleOfItsOperator},
		{"patch", parent.Plural, "status", roleOfItsOperator},
		{"update", parent.Plural, "finalizers", roleOfItsOperator},
	} {
		allowed, _, err := c.cluster.Access(ctx, authorizationv1.ResourceAttributes{
			Namespace: key.namespace, Group: parent.Group, Verb: question.verb, Resource: question.resource, Subresource: question.subresource,
		})
		if allowed || err != nil {
			return question.ifAllowed, err
		}
	}
	if !parent.HasStatus {
		return roleSaysNothing, nil
	}
	return roleOfAReader, nil
}

// userFor returns what tells us from other operators with our manager's name. Only the name "manager" needs that.
func (c *guardedClient) userFor(ctx context.Context, manager string) (string, error) {
	if manager != ownership.KubebuilderManager {
		return "", nil
	}
	if known := c.user.Load(); known != nil {
		return *known, nil
	}
	user, err := c.cluster.User(ctx)
	if err != nil && !apierrors.IsNotFound(err) { // A server before 1.28 cannot say.
		return "", fmt.Errorf("many operators are named %q, and the server did not say which user this one is: %w", manager, err)
	}
	c.user.Store(&user)
	return user, nil
}
