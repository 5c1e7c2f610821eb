package owners

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/managedfields"
)

// Codec reads views of type V, with their owners, from backing objects of type B.
type Codec[V, B Object] struct {
	// ToView converts a backing object as every read does, defaults included. It must not change backing.
	ToView func(ctx context.Context, backing B) (V, error)
	// Types is the view's merge schema, and may be nil. Without it, an edit that adds a whole keyed list is
	// recorded for the list and not for each item, so that an apply to one of the items does not conflict.
	Types managedfields.TypeConverter
	// Warn, if set, hears of an annotation that cannot be read. Pass it on to the client as a warning.
	Warn func(ctx context.Context, err error)
}

// View converts a backing object, and gives the view its owners and the backing object's resourceVersion.
// Fields that were changed on the backing object leave their owners and go to [EditManager].
//
// With no annotation the view has no owners, and a server gives its fields to before-first-apply
// at the first apply. The same holds for a damaged annotation, which is reported to Warn.
func (c Codec[V, B]) View(ctx context.Context, backing B) (V, error) {
	view, err := c.ToView(ctx, backing)
	if err != nil {
		return view, err
	}
	view.SetResourceVersion(backing.GetResourceVersion())
	err = restore(view, backing, c.Types)
	if err != nil && c.Warn != nil {
		c.Warn(ctx, err)
	}
	return view, nil
}

// Record is one step of [Storage.Update], for a storage that lies under upstream's generic
// registry and so has an update loop already. A rest.Storage must not call it.
//
// It reads backing back through ToView, and stores the owners of wanted in its annotation, with checksums
// of what that read gave. It returns that view, without owners. If the owners do not fit, backing is left alone
// and the error is a 413 for the client.
func (c Codec[V, B]) Record(ctx context.Context, wanted V, backing B) (V, error) {
	readBack, err := c.ToView(ctx, backing)
	if err != nil {
		return readBack, err
	}
	entries, err := entriesOf(wanted)
	if err != nil {
		return readBack, fmt.Errorf("storing the field owners of %q: %w", wanted.GetName(), err)
	}
	return readBack, store(entries, readBack, backing)
}
