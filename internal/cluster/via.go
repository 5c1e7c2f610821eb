package cluster

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// A Patch is one write to an object, for a [Patcher] to send.
type Patch struct {
	Type    types.PatchType
	Body    []byte
	Manager string
	Force   bool
}

// A Patcher sends a patch through another client, and returns the stored object.
type Patcher func(context.Context, Patch) (Raw, error)

type patcherKey struct{}

// Via returns a context under which send makes every patch that is not a dry run.
// The context must be used for one object only.
func Via(ctx context.Context, send Patcher) context.Context {
	return context.WithValue(ctx, patcherKey{}, send)
}

// dispatch sends a write, through the context's Patcher if it is one for that.
func (c *Cluster) dispatch(ctx context.Context, r request) (Reply, error) {
	send, diverted := ctx.Value(patcherKey{}).(Patcher)
	if !diverted || r.method != http.MethodPatch || r.query.Has("dryRun") {
		return c.do(ctx, r)
	}
	stored, err := send(ctx, Patch{
		Type: types.PatchType(r.contentType), Body: r.body, Manager: r.query.Get("fieldManager"), Force: r.query.Has("force"),
	})
	status, answered := errors.AsType[*apierrors.StatusError](err)
	doubt := err != nil && (!answered || status.ErrStatus.Code >= http.StatusInternalServerError && !precedesStorage(err))
	return Reply{Body: stored, Doubt: doubt}, err
}
