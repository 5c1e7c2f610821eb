package fakeserver

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/recorded"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// ownEndpoints lead the Service default/kubernetes to this server. They are not recorded,
// because a real server has none while it advertises a loopback address.
var ownEndpoints = map[schema.GroupResource]string{
	{Resource: "endpoints"}: `{"apiVersion":"v1","kind":"Endpoints","metadata":{"namespace":"default","name":"kubernetes",` +
		`"labels":{"endpointslice.kubernetes.io/skip-mirror":"true"}},` +
		`"subsets":[{"addresses":[{"ip":"127.0.0.1"}],"ports":[{"name":"https","port":6443}]}]}`,
	{Group: "discovery.k8s.io", Resource: "endpointslices"}: `{"apiVersion":"discovery.k8s.io/v1","kind":"EndpointSlice",` +
		`"metadata":{"namespace":"default","name":"kubernetes","labels":{"kubernetes.io/service-name":"kubernetes"}},"addressType":"IPv4",` +
		`"endpoints":[{"addresses":["127.0.0.1"],"conditions":{"ready":true}}],"ports":[{"name":"https","port":6443}]}`,
}

// openStorage is the server's [crdserver.StorageFunc]. A resource gets the objects that a real server
// starts with when it is first opened, because storing them all would take most of a start.
func (s *Server) openStorage(config crdserver.StorageConfig) (storage.Interface, error) {
	if !s.options.Empty {
		once, _ := s.defaults.LoadOrStore(config.Resource, sync.OnceValue(func() error { return s.storeDefaults(config.Resource) }))
		if err := once.(func() error)(); err != nil {
			return nil, fmt.Errorf("storing the default %s: %w", config.Resource, err)
		}
	}
	return s.db.Open(config)
}

func (s *Server) storeDefaults(resource schema.GroupResource) error {
	lines := recorded.Objects(resource) + ownEndpoints[resource]
	if lines == "" {
		return nil
	}
	port, services := strconv.Itoa(s.port), s.options.ServiceRange
	lines = strings.NewReplacer(
		recorded.ServiceRange, strconv.Quote(services.String()), recorded.ServiceIP, strconv.Quote(services.Addr().Next().String()),
		recorded.TargetPort, `"targetPort":`+port, `"port":6443`, `"port":`+port,
	).Replace(lines)
	for line := range strings.Lines(lines) {
		obj := &unstructured.Unstructured{}
		if err := obj.UnmarshalJSON([]byte(line)); err != nil {
			return err
		}
		kind := Kind{GroupVersionKind: obj.GroupVersionKind(), Plural: resource.Resource, Namespaced: obj.GetNamespace() != ""}
		prefix, data, err := encodeSeed(obj, kind)
		if err != nil {
			return err
		}
		s.db.Backdate(prefix, path.Join(prefix, obj.GetNamespace(), obj.GetName()), data)
	}
	return nil
}

// SeedNamespaces adds those of the namespaces that are missing.
func (s *Server) SeedNamespaces(names ...string) error {
	for _, name := range names {
		namespace := &unstructured.Unstructured{}
		namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
		namespace.SetName(name)
		if err := s.Seed(namespace); err != nil && !errors.Is(err, errSeededTwice) {
			return err
		}
	}
	return nil
}
