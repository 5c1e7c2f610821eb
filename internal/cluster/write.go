package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A Version is the state of an object that a write is conditional on. The zero
// Version sets no condition, which suits only dry runs.
type Version struct {
	UID             string
	ResourceVersion string
}

// Missing is the condition that the object does not exist. An apply ignores the
// resourceVersion when it creates, and no stored object has this one.
var Missing = Version{ResourceVersion: "9223372036854775807"}

// VersionOf returns the Version of a live object.
func VersionOf(content tree.Map) Version {
	return Version{
		UID:             tree.Field[string](content, "metadata", "uid"),
		ResourceVersion: tree.Field[string](content, "metadata", "resourceVersion"),
	}
}

// WriteOptions are common to all writes.
type WriteOptions struct {
	Manager string
	DryRun  bool
	If      Version
	// Orphan has a delete leave the object's dependents.
	Orphan bool
}

func (o WriteOptions) query() url.Values {
	query := url.Values{"fieldManager": {o.Manager}, "fieldValidation": {metav1.FieldValidationStrict}}
	if o.DryRun {
		query.Set("dryRun", metav1.DryRunAll)
	}
	return query
}

// Apply sends a server-side apply. The uid in the condition keeps it from
// creating an object that was deleted meanwhile.
func (c *Cluster) Apply(ctx context.Context, key Key, content tree.Map, force bool, options WriteOptions) (Reply, error) {
	if options.If != (Version{}) {
		metadata := maps.Clone(tree.Field[tree.Map](content, "metadata"))
		metadata["resourceVersion"] = options.If.ResourceVersion
		if options.If.UID != "" {
			metadata["uid"] = options.If.UID
		}
		content = maps.Clone(content)
		content["metadata"] = metadata
	}
	query := options.query()
	if force {
		query.Set("force", "true")
	}
	// An apply rejects unknown fields in any case. All that validation adds is a second parse of
	// the body, to look for repeated keys, which JSON made from a map cannot have.
	query.Set("fieldValidation", metav1.FieldValidationIgnore)
	return c.write(ctx, request{
		method: http.MethodPatch, path: key.Resource.path(key.Namespace, key.Name),
		query: query, contentType: string(types.ApplyYAMLPatchType),
	}, content)
}

// Create sends a plain create, which fails if the object exists.
func (c *Cluster) Create(ctx context.Context, key Key, content tree.Map, options WriteOptions) (Reply, error) {
	return c.write(ctx, request{method: http.MethodPost, path: key.Resource.path(key.Namespace, ""), query: options.query()}, content)
}

// A patchOperation is one step of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Rewrite turns the content from into the content to, and replaces the owners,
// in one patch that the server stores whole or not at all. With from and to nil
// it changes only the owners. The server adds an Update entry of the manager's
// for the values that were added or changed.
func (c *Cluster) Rewrite(ctx context.Context, key Key, from, to tree.Map, entries []ownership.Entry, options WriteOptions) (Reply, error) {
	// An empty list would leave the entries as they are; one empty entry clears them.
	managedFields := make([]metav1.ManagedFieldsEntry, max(len(entries), 1))
	for i, entry := range entries {
		var err error
		if managedFields[i], err = entry.Encode(); err != nil {
			return Reply{}, err
		}
	}
	patch := patchFields("", from, to)
	patch = append(patch, patchOperation{"add", "/metadata/managedFields", managedFields})
	if options.If != (Version{}) {
		patch = append(patch,
			patchOperation{"add", "/metadata/uid", options.If.UID},
			patchOperation{"add", "/metadata/resourceVersion", options.If.ResourceVersion})
	}
	return c.write(ctx, request{
		method: http.MethodPatch, path: key.Resource.path(key.Namespace, key.Name),
		query: options.query(), contentType: string(types.JSONPatchType),
	}, patch)
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// patchFields replaces whole the top-level and metadata fields that differ. No
// operation can fail on an object that has moved, so that gives a clean 409.
func patchFields(prefix string, from, to tree.Map) (patch []patchOperation) {
	for _, name := range slices.Sorted(maps.Keys(to)) {
		old, had := from[name]
		switch {
		case prefix == "" && name == "metadata":
			patch = append(patch, patchFields("/metadata", tree.Field[tree.Map](from, name), tree.Field[tree.Map](to, name))...)
		case !had || !tree.Equal(old, to[name]):
			patch = append(patch, patchOperation{"add", prefix + "/" + pointerEscaper.Replace(name), to[name]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if _, kept := to[name]; !kept {
			path := prefix + "/" + pointerEscaper.Replace(name)
			patch = append(patch, patchOperation{"add", path, ""}, patchOperation{"remove", path, nil})
		}
	}
	return patch
}

// Delete removes an object in the background, if it is still at that version.
// Left to itself the server would orphan a Job's pods.
func (c *Cluster) Delete(ctx context.Context, key Key, options WriteOptions) (Reply, error) {
	body := metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	if options.Orphan {
		body.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	if options.If != (Version{}) {
		body.Preconditions = &metav1.Preconditions{UID: new(types.UID(options.If.UID)), ResourceVersion: &options.If.ResourceVersion}
	}
	if options.DryRun {
		body.DryRun = []string{metav1.DryRunAll}
	}
	return c.write(ctx, request{method: http.MethodDelete, path: key.Resource.path(key.Namespace, key.Name)}, body)
}

func (c *Cluster) write(ctx context.Context, r request, body any) (Reply, error) {
	var err error
	if r.body, err = json.Marshal(body); err != nil {
		return Reply{}, fmt.Errorf("encoding the request: %w", err)
	}
	if r.contentType == string(types.ApplyYAMLPatchType) {
		r.body = escapeForYAML(r.body)
	}
	return c.dispatch(ctx, r)
}

// escapeForYAML escapes the characters that JSON allows in a string and YAML
// does not. The server reads an apply as YAML: it would reject most of them, and
// turn U+0085 into a space.
func escapeForYAML(body []byte) []byte {
	special := func(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }
	if !bytes.ContainsFunc(body, special) {
		return body
	}
	var escaped []byte
	for _, r := range string(body) {
		if special(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}
