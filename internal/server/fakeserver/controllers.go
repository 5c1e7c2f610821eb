package fakeserver

import (
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/controllers"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// StartControllers runs controllers until the server closes. Call it once, after the seeds are stored.
// It returns when they have dealt with those.
func (s *Server) StartControllers(options controllers.Options) {
	if options == (controllers.Options{}) || !s.enter() {
		return
	}
	// Asking opens these resources, which stores their default objects.
	builtin.Writes[*corev1.Namespace](s.objects)
	builtin.Writes[*rbacv1.ClusterRole](s.objects)
	handler := withRequestContext(http.HandlerFunc(s.routeAndSettle))
	manager := controllers.New(controllers.Server{
		DB: s.db, Objects: s.objects, Mapper: kindMapper{server: s}, ResourceAt: s.resourceAt,
		ConfigFor: func(account string) *rest.Config {
			return loopback{handler, &user.DefaultInfo{
				Name:   serviceaccount.MakeUsername(metav1.NamespaceSystem, account),
				Groups: append(serviceaccount.MakeGroupNames(metav1.NamespaceSystem), user.AllAuthenticated),
			}}.config("kube-controller-manager")
		},
	}, options)
	started := make(chan struct{})
	go func() {
		defer s.requests.Done()
		manager.Run(s.lifetime, func() { close(started) })
	}()
	<-started
}

// resourceAt returns a served version of the resource that is stored under a prefix.
func (s *Server) resourceAt(prefix string) (schema.GroupVersionResource, bool) {
	group, plural, _ := strings.Cut(prefix[1:], "/")
	for _, r := range builtin.Resources() {
		if resource := r.GroupVersion.WithResource(r.Name); r.Name == plural && crdserver.KeyPrefix(resource.GroupResource()) == prefix {
			return resource, true
		}
	}
	s.crds.mu.RLock()
	defer s.crds.mu.RUnlock()
	known := s.crds.known[plural+"."+group]
	if known == nil {
		return schema.GroupVersionResource{}, false
	}
	version, ok := workingVersion(known.crd)
	return schema.GroupVersionResource{Group: group, Version: version, Resource: plural}, ok
}
