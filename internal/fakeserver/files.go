package fakeserver

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// Document is an object from a file.
type Document struct {
	*unstructured.Unstructured
	// Origin is "FILE:LINE".
	Origin string
}

// ReadFiles returns the objects in files, and in the YAML and JSON files under folders.
func ReadFiles(paths ...string) ([]Document, error) {
	var documents []Document
	for _, root := range paths {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
				return err
			}
			data, err := yamlfile.ReadFile(path)
			if err != nil {
				return err
			}
			parsed, err := yamlfile.Parse(path, data)
			for _, one := range parsed {
				fields, _ := one.Value.(map[string]any)
				documents = append(documents, Document{&unstructured.Unstructured{Object: fields}, fmt.Sprintf("%s:%d", path, one.Line)})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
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
			if err := s.addCRDDocument(ctx, document); err != nil {
				return fmt.Errorf("%s: %w", document.Origin, err)
			}
		}
	}
	return nil
}

func (s *Server) addCRDDocument(ctx context.Context, document Document) error {
	if document.GroupVersionKind() != crdKind {
		return fmt.Errorf("CustomResourceDefinition %q: apiVersion must be %s, not %s", document.GetName(), crdKind.GroupVersion(), document.GetAPIVersion())
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(document.Object, &crd); err != nil {
		return fmt.Errorf("CustomResourceDefinition %q: %w", document.GetName(), err)
	}
	return s.AddCRDs(ctx, &crd)
}
