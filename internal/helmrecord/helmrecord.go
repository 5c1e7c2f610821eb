// Package helmrecord decodes the record that Helm keeps of each revision of a release,
// in a Secret or a ConfigMap. It is pure; package helmstore finds a record in a cluster.
//
// A record holds the values of the release's Secrets, so no error here quotes it.
package helmrecord

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// MaxSize limits a record once it is unpacked. A stored record has at most 1 MiB,
// which real charts unpack to less than a third of this.
const MaxSize = 64 << 20

// A Record is one revision of a release.
type Record struct {
	Name, Namespace string
	Revision        int
	// Manifests are the objects that Helm applied, as the chart rendered them: one that
	// names no namespace is in the release's, if its kind has namespaces. Hooks and the
	// chart's crds folder are not among them.
	Manifests []tree.Map
}

// Decode reads the content of a release's Secret or ConfigMap, which must have its kind.
func Decode(content tree.Map) (*Record, error) {
	record, err := decode(content)
	if err != nil {
		return nil, fmt.Errorf("cannot read Helm's record %s/%s/%s: %w", tree.Field[string](content, "kind"),
			tree.Field[string](content, "metadata", "namespace"), tree.Field[string](content, "metadata", "name"), err)
	}
	return record, nil
}

func decode(content tree.Map) (*Record, error) {
	var packed io.Reader = strings.NewReader(tree.Field[string](content, "data", "release"))
	if content["kind"] == "Secret" {
		packed = base64.NewDecoder(base64.StdEncoding, packed) // Kubernetes adds this layer to Helm's own.
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, packed))
	if err != nil {
		return nil, fmt.Errorf(`its key "release" is not gzip in base64: %w`, err)
	}
	text, err := io.ReadAll(io.LimitReader(unpacked, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf(`its key "release" is damaged: %w`, err)
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it unpacks to more than the limit of %d MiB", MaxSize>>20)
	}
	var stored struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		Version   int    `json:"version"`
		Manifest  string `json:"manifest"`
	}
	if json.Unmarshal(text, &stored) != nil || stored.Name == "" {
		return nil, errors.New("it does not hold a release")
	}
	manifests, err := splitManifests(stored.Manifest)
	if err != nil {
		return nil, err
	}
	return &Record{Name: stored.Name, Namespace: stored.Namespace, Revision: stored.Version, Manifests: manifests}, nil
}

// splitManifests reads YAML as Helm does, which is more lenient than our own reader of files.
func splitManifests(text string) (manifests []tree.Map, err error) {
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for n := 1; ; n++ {
		var document json.RawMessage
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return manifests, nil
		}
		if err == nil && len(bytes.TrimSpace(document)) == 0 {
			continue
		}
		var content tree.Map
		if err != nil || utiljson.Unmarshal(document, &content) != nil {
			return nil, fmt.Errorf("document %d of its manifest is not an object in YAML", n)
		}
		manifests = appendObjects(manifests, content)
	}
}

// appendObjects adds an object, or the items of a list.
func appendObjects(manifests []tree.Map, content tree.Map) []tree.Map {
	items, isList := content["items"].([]any)
	if isList && strings.HasSuffix(tree.Field[string](content, "kind"), "List") {
		for _, item := range items {
			object, _ := item.(tree.Map)
			manifests = appendObjects(manifests, object)
		}
	} else if tree.Field[string](content, "metadata", "name") != "" {
		manifests = append(manifests, content)
	}
	return manifests
}
