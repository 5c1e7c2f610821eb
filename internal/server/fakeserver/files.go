package fakeserver

import (
	"context"
	"fmt"
	"os"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/manifest"
)

// Document is an object from a file.
type Document struct {
	*unstructured.Unstructured
	// Origin is "FILE:LINE".
	Origin string
}

// ReadFiles returns the objects in files, and in the YAML and JSON files of folders.
func ReadFiles(paths ...string) ([]Document, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	manifests, err := manifest.Read(manifest.Sources{Paths: paths, Stdin: os.Stdin})
	if err != nil {
		return nil, err
	}
	documents := make([]Document, len(manifests))
	for i, m := range manifests {
		documents[i] = Document{m.Object, fmt.Sprintf("%s:%d", m.File, m.Line)}
	}
	return documents, nil
}

// AddCRDFiles is [Server.AddCRDs] for the CRDs in files and folders. It passes
// over other objects, which releases bundle with their CRDs, but each path must hold a CRD.
func (s *Server) AddCRDFiles(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		documents, err := ReadFiles(path)
		if err != nil {
			return err
		}
		documents = slices.DeleteFunc(documents, func(d Document) bool { return d.GetKind() != crdKind.Kind })
		if len(documents) == 0 {
			return fmt.Errorf("%s: it holds no CustomResourceDefinition", path)
		}
		for _, document := range documents {
			if err := s.AddCRDDocument(ctx, document); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddCRDDocument is [Server.AddCRDs] for one that is not yet decoded. Its error says where it came from.
func (s *Server) AddCRDDocument(ctx context.Context, document Document) error {
	if err := s.addCRDDocument(ctx, document); err != nil {
		return fmt.Errorf("%s: %w", document.Origin, err)
	}
	return nil
}

func (s *Server) addCRDDocument(ctx context.Context, document Document) error {
	if document.GroupVersionKind() != crdKind {
		return fmt.Errorf("CustomResourceDefinition %q: apiVersion must be %s, not %s", document.GetName(), crdKind.GroupVersion(), document.GetAPIVersion())
	}
	var crd apiextensionsv1.CustomResourceDefinition
	// Through JSON, because its errors name the field.
	text, err := document.MarshalJSON()
	if err == nil {
		err = utiljson.Unmarshal(text, &crd)
	}
	if err != nil {
		return fmt.Errorf("CustomResourceDefinition %q: %w", document.GetName(), err)
	}
	return s.AddCRDs(ctx, &crd)
}
