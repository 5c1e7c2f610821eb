package main

import (
	"fmt"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
	"github.com/fieldwarden/fieldwarden/projection"
)

// serveProjection serves the kinds of a projection file, as if a projector stood behind the sandbox.
func serveProjection(server *fakeserver.Server, file string) error {
	kinds, err := projection.ReadFile(file)
	if err != nil {
		return err
	}
	handler, err := projection.NewHandler(server.Config(), kinds, projection.HandlerOptions{})
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		if err := makeRoom(server, kind); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		// The sandbox publishes the kind, and the projection's handler takes the place of its own.
		server.Mount(crdserver.Resource{
			CRD:  &apiextensionsv1.CustomResourceDefinition{Spec: kind.View},
			Wrap: func(http.Handler) http.Handler { return handler },
		})
	}
	return nil
}

// makeRoom sees to it that the backing kind is served as the file says, and that the view is not served yet.
func makeRoom(server *fakeserver.Server, kind projection.Kind) error {
	view := schema.GroupVersionKind{Group: kind.View.Group, Version: kind.View.Versions[0].Name, Kind: kind.View.Names.Kind}
	if _, taken := server.Find(view); taken {
		return fmt.Errorf("the view %s is served already: a projected kind must not have a CRD", view.GroupKind())
	}
	want := fakeserver.Kind{
		GroupVersionKind: kind.Backing.Resource.GroupVersion().WithKind(kind.Backing.Kind),
		Plural:           kind.Backing.Resource.Resource,
		Namespaced:       kind.View.Scope == apiextensionsv1.NamespaceScoped,
		HasStatus:        true,
	}
	if _, served := server.Find(want.GroupVersionKind); !served {
		server.Declare(want)
	}
	if got, served := server.Find(want.GroupVersionKind); !served || got.Plural != want.Plural || got.Namespaced != want.Namespaced {
		return fmt.Errorf("%s is backed by %s, but the sandbox serves that kind with another version, plural or scope", view.Kind, kind.Backing.Resource.GroupResource())
	}
	return nil
}
