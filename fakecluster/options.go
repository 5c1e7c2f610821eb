package fakecluster

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/server/controllers"
	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

// An Option configures a cluster. Their order does not matter, and those that add something may be repeated.
type Option func(*settings)

type settings struct {
	server          fakeserver.Options
	controllers     controllers.Options
	checkNamespaces bool
	scheme          *runtime.Scheme
	crds            []*apiextensionsv1.CustomResourceDefinition
	crdFiles        []string
	objects         []runtime.Object
	objectFiles     []string
	builder         *ClientBuilder // nil unless the cluster stands in for controller-runtime's fake
}

func (s *settings) schemeOrDefault() *runtime.Scheme {
	if s.scheme == nil {
		return clientgoscheme.Scheme
	}
	return s.scheme
}

// WithCRDs serves the kinds that the CRDs define.
func WithCRDs(crds ...*apiextensionsv1.CustomResourceDefinition) Option {
	return func(s *settings) { s.crds = append(s.crds, crds...) }
}

// WithCRDFiles serves the CRDs in YAML or JSON files, and in folders of them.
// Other objects in them are passed over, but each path must hold a CRD.
func WithCRDFiles(paths ...string) Option {
	return func(s *settings) { s.crdFiles = append(s.crdFiles, paths...) }
}

// WithScheme names the Go types of [WithObjects] and [Cluster.Client]. The default is client-go's scheme.
//
// A type that is neither built in nor defined by a CRD gets one made for it, which takes any
// content. It has the status subresource if the type has a field named Status.
func WithScheme(scheme *runtime.Scheme) Option {
	return func(s *settings) { s.scheme = scheme }
}

// WithObjects stores objects, or the items of lists, before the cluster serves. They skip validation,
// and keep their status, uid, resourceVersion, generation, timestamps and managedFields.
// One of a namespaced kind that names no namespace goes to "default". An owner
// reference that has no uid, and names another of them, gets that one's.
func WithObjects(objects ...runtime.Object) Option {
	return func(s *settings) { s.objects = append(s.objects, objects...) }
}

// WithObjectFiles is [WithObjects] for YAML or JSON files, and folders of them.
func WithObjectFiles(paths ...string) Option {
	return func(s *settings) { s.objectFiles = append(s.objectFiles, paths...) }
}

// WithoutValidation lets writes to built-in kinds leave out required fields and change immutable ones.
// Custom resources are still checked against their schemas.
func WithoutValidation() Option {
	return func(s *settings) { s.server.SkipValidation = true }
}

// WithNamespaceCheck is for [ClientBuilder.WithOptions]. It refuses a create in a namespace that does not exist
// or is being deleted, as every other cluster does. The namespaces of seeded objects exist.
func WithNamespaceCheck() Option {
	return func(s *settings) { s.checkNamespaces = true }
}

// WithControllers collects garbage, finishes the deletion of namespaces, gives each namespace its default
// service account and fills in aggregated ClusterRoles. As in a cluster, this happens shortly after a write returns.
func WithControllers() Option {
	return func(s *settings) { s.controllers.Lifecycle = true }
}

// WithReadyWorkloads gives each Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, Pod, claim and load balancer
// the status that it would reach in a healthy cluster. It creates no Pods. A status that the test then writes stays.
func WithReadyWorkloads() Option {
	return func(s *settings) { s.controllers.ReadyWorkloads = true }
}

// needsNamespaces is false only for a stand-in for controller-runtime's fake, which needs none either.
func (s *settings) needsNamespaces() bool { return s.builder == nil || s.checkNamespaces }
