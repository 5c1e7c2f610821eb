package guarded

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
)

// A subject is the object that a reconcile seems to be about. It is the last resort, for a child that
// was written as "manager" when nothing else says whose it is.
type subject struct {
	kind schema.GroupKind
	// uid is empty if the kind was listed.
	uid types.UID
}

// mayBeSettings reports whether reconcilers often make such a read before that of their own object.
func (s subject) mayBeSettings() bool {
	return s.kind == kinds.Secret || s.kind == kinds.Namespace || s.kind == schema.GroupKind{Kind: "ConfigMap"} ||
		s.uid == "" && kinds.BuiltIn(s.kind.Group)
}

func (s subject) is(kind schema.GroupKind, uid types.UID) bool {
	if kind == s.kind {
		return s.uid == "" || s.uid == uid
	}
	// An operator's settings may be a resource of its own API group.
	return kind.Group == s.kind.Group && !kinds.BuiltIn(kind.Group)
}

// subjects holds the subject of each reconcile by its id, and the subjects read outside one by themselves.
type subjects struct{ ofReconciles, outside *lru.Cache }

func newSubjects() subjects { return subjects{lru.New(inFlight), lru.New(remembered)} }

// noteRead takes a reconcile's first read for its subject, unless that may be settings and another
// read follows. parent is the controller of what was read, if any.
func (s subjects) noteRead(ctx context.Context, read subject, parent *metav1.OwnerReference) {
	id := controller.ReconcileIDFromContext(ctx)
	if id == "" {
		s.outside.Add(read, nil)
		return
	}
	first, known := lookUp[subject](s.ofReconciles, id)
	isChild := parent != nil && first.is(schema.FromAPIVersionAndKind(parent.APIVersion, parent.Kind).GroupKind(), parent.UID)
	if !known || first.mayBeSettings() && !read.mayBeSettings() && !isChild {
		s.ofReconciles.Add(id, read)
	}
}

// include reports whether an object is the subject of this reconcile. Where no controller runs the
// reconciler, as in a test, nothing tells the first read from the rest, and each Get counts.
func (s subjects) include(ctx context.Context, kind schema.GroupKind, uid types.UID) bool {
	id := controller.ReconcileIDFromContext(ctx)
	if id == "" {
		return has(s.outside, subject{kind, uid})
	}
	found, known := lookUp[subject](s.ofReconciles, id)
	return known && found.is(kind, uid)
}
