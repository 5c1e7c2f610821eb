// Package inspect shows who owns the fields of Kubernetes objects, finds the
// ownership problems that break deploys, and fixes them. It works with any deploy
// tool: fieldwarden, kubectl, Flux, Argo CD or Helm. Results are data, in
// which the values of Secrets are masked.
//
// # Who set this?
//
// [Client.Blame] gives each [Field] of an object with all its owners, and
// [Client.Watch] yields each change of a value or an owner, and notices when two
// managers fight over a field. A [Selection] names the objects as kubectl does.
//
//	client, err := inspect.New(config, inspect.Options{})
//	web := inspect.Selection{Namespace: "shop", Targets: []string{"deploy/web"}}
//	blames, err := client.Blame(ctx, web, inspect.BlameOptions{Paths: []string{".spec.replicas"}})
//
// # What may break a deploy?
//
// [Client.Audit] scans a namespace or a cluster and returns a [Report]. Each
// [Finding] has the name of its rule, a [Severity], a reason and a command that
// fixes it.
//
// # What was edited by hand?
//
// [Client.Drift] compares objects with what was deployed, [Client.Revert] undoes the
// edits in the deployer's name, and [Client.Hold] keeps some for a while.
// [MergeDrift] and [MergeAudits] make one report for a fleet.
//
// # Fixing
//
// [Client.Transfer] gives one manager's fields to another, and
// [Client.Repair] updates the entries that name a removed API version. Neither
// changes a value. Each write is first checked by a dry run, and is conditional
// on the state that it was worked out from.
//
// # With no cluster
//
// [BlameObjects] and [AuditObjects] are pure. They take objects that were saved
// with their managedFields, as package load reads them:
//
//	saved, err := load.Dump(load.DumpOptions{}, "support-bundle/")
//	report, err := inspect.AuditObjects(saved.Objects, inspect.Selection{}, inspect.AuditOptions{})
package inspect
