package inspect

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// wanted prepares a manifest for a comparison with an object of a resource.
func (c *Client) wanted(ctx context.Context, resource cluster.Resource, manifest tree.Map) (*planner.Wanted, error) {
	content, _, err := planner.Normalize(manifest, true)
	if err != nil {
		return nil, err
	}
	wanted := &planner.Wanted{}
	wanted.Content, wanted.Exact = asStored(content, resource)
	switch served, err := c.cluster.Model(ctx, resource.GroupVersionKind); {
	case err == nil:
		wanted.Shape = served.Shape()
	case !errors.Is(err, model.ErrMissing):
		return nil, fmt.Errorf("reading the schema of its kind: %w", err)
	}
	return wanted, nil
}

// asStored spells a manifest of a built-in kind as the server stores it, by the same round trip
// through the kind's Go type: quantities get their canonical form, and some zero values go. It adds no field.
func asStored(manifest tree.Map, resource cluster.Resource) (stored tree.Map, exact bool) {
	typed, err := scheme.Scheme.New(resource.GroupVersionKind)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(manifest, typed)
	}
	if err == nil {
		stored, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	}
	if err != nil {
		return manifest, false
	}
	keepOnly(stored, manifest)
	return stored, true
}

// keepOnly removes from v the fields that the original lacks, or has as null.
func keepOnly(v, original any) {
	switch v := v.(type) {
	case tree.Map:
		fields, _ := original.(tree.Map)
		for name, child := range v {
			if child == nil || fields[name] == nil {
				delete(v, name)
			}
			keepOnly(child, fields[name])
		}
	case []any:
		items, _ := original.([]any)
		for i := range min(len(v), len(items)) {
			keepOnly(v[i], items[i])
		}
	}
}

// isEncrypted reports whether a manifest holds placeholders for its values: SOPS has encrypted
// them, or flux build has masked them. To put those back would destroy the real ones.
func isEncrypted(manifest tree.Map) bool {
	if tree.Field[string](manifest, "sops", "mac") != "" {
		return true
	}
	for _, field := range []string{"data", "stringData"} {
		for _, v := range tree.Field[tree.Map](manifest, field) {
			text, _ := v.(string)
			decoded, _ := base64.StdEncoding.DecodeString(text)
			text += string(decoded)
			if secret.Is(manifest) && (strings.Contains(text, "**SOPS**") || strings.Contains(text, "ENC[AES256_GCM,")) {
				return true
			}
		}
	}
	return false
}
