package helmrecord_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/helmrecord"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// stored packs a release as Helm does.
func stored(t *testing.T, kind, manifest string) tree.Map {
	t.Helper()
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	err := json.NewEncoder(writer).Encode(tree.Map{"name": "web", "namespace": "shop", "version": 3, "manifest": manifest})
	if err != nil || writer.Close() != nil {
		t.Fatal("cannot pack the release", err)
	}
	text := base64.StdEncoding.EncodeToString(packed.Bytes())
	if kind == "Secret" {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return tree.Map{"kind": kind, "metadata": tree.Map{"name": "record", "namespace": "shop"}, "data": tree.Map{"release": text}}
}

func TestARecordGivesItsObjects(t *testing.T) {
	const manifest = `---
# Source: web/templates/empty.yaml
---
{kind: Deployment, metadata: {name: web}, spec: {replicas: 1, replicas: 2}}
---
{kind: List, items: [{kind: Service, metadata: {name: a}}, {kind: Service, metadata: {name: b}}]}
`
	for _, kind := range []string{"Secret", "ConfigMap"} {
		record, err := helmrecord.Decode(stored(t, kind, manifest))
		if err != nil {
			t.Fatal(err)
		}
		if record.Name != "web" || record.Namespace != "shop" || record.Revision != 3 || len(record.Manifests) != 3 ||
			tree.Field[int64](record.Manifests[0], "spec", "replicas") != 2 {
			t.Errorf("a %s gives %+v", kind, record)
		}
	}
}

func TestABadRecordIsNamedAndNotQuoted(t *testing.T) {
	for want, content := range map[string]tree.Map{
		"not gzip":        {"kind": "Secret", "metadata": tree.Map{"name": "record", "namespace": "shop"}},
		"document 2":      stored(t, "Secret", "a: b\n---\npassword: *hunter2\n"),
		"limit of 64 MiB": stored(t, "Secret", strings.Repeat(" ", helmrecord.MaxSize)),
	} {
		_, err := helmrecord.Decode(content)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Secret/shop/record") ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
