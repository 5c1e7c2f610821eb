// Package ownership answers questions about who owns what in a Kubernetes
// object. It is pure: it needs no cluster, no schema and no clock.
//
// [Read] parses an object's managedFields into an [Object], which holds one
// [Entry] for each owner. From there:
//
//   - [Object.OwnersOf] says who owns one field,
//   - [Entry.Kind] says whether a manager is a person, a deploy tool or a
//     controller,
//   - [Object.Marks] lists the signs that controllers and deploy tools leave on
//     their objects,
//   - [Object.Owner] is the guard: it says whose object this is as a whole.
//
// A [Path] names fields in the syntax that fieldwarden prints and its flags
// accept, such as .spec.containers[name=app].image.
package ownership
