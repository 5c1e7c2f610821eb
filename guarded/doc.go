// Package guarded wraps a controller-runtime client, so that an operator cannot change or
// delete an object that belongs to somebody else.
//
//	c, err := guarded.NewClient(mgr.GetClient(), mgr.GetConfig(), fieldwarden.Options{FieldManager: "shop-operator"})
//
// Give c to the reconciler in place of the manager's client. Nothing else has to change.
//
//   - An apply is decided as [fieldwarden.Client.Apply] decides it. An unchanged object costs no
//     request if the wrapped client reads from a cache.
//   - Update, Patch, Delete and DeleteAllOf first read the object, and are refused if it is another
//     owner's. The write is sent on the condition that the object has not changed since.
//   - Reads, subresources, and writes that only add or remove a finalizer always pass.
//
// A refusal is a [*fieldwarden.RefusedError], and [fieldwarden.Condition] turns it into a condition
// for the parent's status. [Share] and [Allow] give a consent for one call.
//
// docs/operators.md is the guide.
package guarded
