// Package owners keeps the field owners of a view in an annotation of the object
// that backs it.
//
// A view is rebuilt from its backing object on each read, so nothing stores its
// metadata.managedFields. Every apply then meets an object that nobody owns, and
// overwrites where it should conflict. Two calls cure a hand-written storage:
//
//   - [Restore], after building a view from its backing object;
//   - [Store], before writing a backing object.
//
// Owners and values then travel in one write. Make that write conditional on the
// resourceVersion that was read, and start again from the read if it conflicts.
//
// The annotation also holds short checksums of the view's values, so that Restore
// can give the fields that somebody changed on the backing object to [EditManager].
// A weak secret can be guessed from its checksum: do not use this package where
// annotations reach people whom the values must not.
//
// Whoever may write the backing object can forge the annotation. Owners prevent
// accidents; they are no security boundary.
//
// This package does not import k8s.io/apiserver. For a whole storage, see
// [github.com/fieldwarden/fieldwarden/projection].
package owners
