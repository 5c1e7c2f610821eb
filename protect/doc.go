// Package protect puts the guard in the API server, where it holds for every client. It
// installs a ValidatingAdmissionPolicy, so it needs Kubernetes 1.30 and no pod or webhook.
//
//	client, err := protect.New(config)
//	...
//	status, err := client.On(ctx, protect.Settings{Mode: protect.Warn})
//
// [Objects] returns the same objects without a cluster, for a GitOps repository.
// [Client.Status] shows what is installed, [Client.Unlock] gives credentials that pass
// the policy, and [Client.Off] removes it.
//
// docs/protect.md says what is refused, and what is a boundary and what only a guard rail.
package protect
