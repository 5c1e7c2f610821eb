// Package fakecluster is a Kubernetes API server for tests. It runs upstream's
// own request handlers in process, over memory, so server-side apply,
// resourceVersions, subresources and CRD schemas behave as they do in a cluster.
// It needs no binaries and starts in milliseconds.
//
// # Start a cluster
//
// [Start] returns a [Cluster] that ends with the test. Each has its own port and
// its own objects, so parallel tests do not meet.
//
//	cluster := fakecluster.Start(t,
//		fakecluster.WithCRDFiles("../config/crd/bases"),
//		fakecluster.WithScheme(scheme),
//		fakecluster.WithObjects(&corev1.ConfigMap{...}))
//
// [Cluster.Config] suits any client, informer or controller-runtime manager.
// [Cluster.Client] is a controller-runtime client that is ready to use.
//
// # Move from controller-runtime's fake client
//
// Change the import, and pass the test to Build:
//
//	c := fakecluster.NewClientBuilder().WithScheme(s).WithObjects(widget).WithStatusSubresource(widget).Build(t)
//
// A Go type with no CRD gets one that takes any content and treats every list as
// one value. Load the real CRD, through [ClientBuilder.WithOptions], to get its
// list keys, defaults, pruning, validation and CEL rules.
//
// Seeded objects are not validated, but later writes are. [WithoutValidation]
// is for tests that go on to update a Pod with no containers.
//
// # Provoke what a real server will not do on demand
//
// [Cluster.Fail], [Cluster.Delay] and [Cluster.Before] act on the requests that
// a [Match] chooses. [Cluster.Requests] lists all that were made.
//
// # Admission, users and controllers
//
// Webhooks at a URL and ValidatingAdmissionPolicies act as soon as they are stored,
// and a create in a missing namespace fails. RBAC restricts every user but the one
// of [Cluster.Config], so set Impersonate there to test an operator under its role.
// [WithControllers] collects garbage and deletes namespaces, and [WithReadyWorkloads]
// reports workloads as ready.
//
// # What is not here
//
// No container runs. Built-in kinds have their real merge schemas, but only the
// commonest of their defaults and validation rules. The table is in
// docs/fakecluster-reference.md in the repository.
package fakecluster
