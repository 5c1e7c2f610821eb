// Package fieldwarden applies objects to a Kubernetes cluster as server-side
// apply does, and respects who owns them.
//
// # Applying
//
// Make one [Client] and keep it. It is safe for concurrent use, pays for
// discovery and schemas once, and still sees CRDs that arrive later.
//
//	client, err := fieldwarden.New(config, fieldwarden.Options{FieldManager: "shop-operator"})
//	...
//	result, err := client.Apply(ctx, deployment, service)
//
// Objects may be typed or unstructured. [Client.Plan] makes the same decisions
// as [Client.Apply] and stores nothing. Both return a [plan.Plan], with one step
// for each object, and both return it beside an error too.
//
// # One run
//
// A run reads the live objects, decides a step for each, and dry-runs every step
// that writes. If one is refused or fails, nothing is stored. Otherwise it writes
// in stages: namespaces and CRDs first, webhooks last. Each write is conditional
// on the state that was read, and an unchanged object is not written. A
// batch is not a transaction, but running it again finishes it.
//
// # Consent
//
// The server only notices two managers that set one field to different values.
// The guard also checks who owns the object as a whole, and refuses an object that
// belongs to someone else. To change or remove another manager's fields, give consent
// with ForceConflicts, Adopt, Share, TakeOver, Revert or Recreate in [Options], or with
// Absent in a [Rule]. docs/guarantees.md lists the exceptions, such as repairs.
// [Client.With] gives other options for some objects.
//
// # Pipelines
//
// [Options].Set records what a run applied as an ApplySet, and Prune deletes the
// members that have left it. [Client.Delete] and [Client.DeleteSet] remove objects
// and sets. Wait waits for rollouts. Backup saves each object before it changes,
// for [Client.Restore]. Rules, which [ReadPolicy] reads from a file, give consent
// for single objects.
//
// # Errors
//
// An error joins a [*RefusedError] or a [*FailedError] for each object that did
// not go ahead. Find them with [errors.As]. They carry the object, the owner,
// the fields and the consent that would proceed, and the functions of
// k8s.io/apimachinery/pkg/api/errors see through them. The values of Secrets are
// masked in plans and errors alike.
package fieldwarden
