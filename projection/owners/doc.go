// Package owners keeps the field owners of a view in an annotation of the object
// that backs it.
//
// A view is rebuilt from its backing object on each read, so nothing stores its
// metadata.managedFields. The server then gives all fields to "before-first-apply" at
// every apply. Each apply that changes a value conflicts with that manager, users learn
// to force it, and from then on they overwrite each other without a word.
//
// A [Storage] fixes a hand-written rest.Storage. Describe how to read, convert and write
// a backing object. Then call [Storage.Update] from your Update, [Storage.Create] from
// your Create, and [Codec.View] wherever you turn a backing object into a view.
//
// The annotation also holds short checksums of the view's values, so that a read
// can give the fields that somebody changed on the backing object to [EditManager].
// A weak secret can be guessed from its checksum: do not use this package where
// annotations reach people whom the values must not.
//
// Whoever may write the backing object can forge the annotation. Owners prevent
// accidents; they are no security boundary.
//
// This folder imports neither k8s.io/apiserver nor any other package of fieldwarden. A
// server on older Kubernetes libraries, back to v0.34, can copy it, without its tests.
// For a whole storage, see [github.com/fieldwarden/fieldwarden/projection].
package owners
