package secret

import (
	"bytes"
	"compress/gzip"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func annotated(annotation string) tree.Map {
	return tree.Map{
		"apiVersion": "v1", "kind": "Secret", "data": tree.Map{"password": "bmV3"},
		"metadata": tree.Map{"annotations": tree.Map{"example.com/note": annotation}},
	}
}

func shown(annotation string) string {
	return tree.Field[string](Mask(annotated(annotation)), "metadata", "annotations", "example.com/note")
}

// The copies hold a value that the Secret no longer has, so only their form gives them away.
func TestACopyInAnAnnotationIsMaskedInAnyEncoding(t *testing.T) {
	for i := range 200 {
		copied := fmt.Appendf(nil, `{"data":{"pin":"%d"}}`, i*7919)
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		if _, err := writer.Write(copied); err != nil || writer.Close() != nil {
			t.Fatal(err)
		}
		packed := base64.RawStdEncoding.EncodeToString(zipped.Bytes())
		for _, annotation := range []string{
			string(copied), packed, "v2:" + packed, base64.URLEncoding.EncodeToString(zipped.Bytes()),
			base64.StdEncoding.EncodeToString(copied), base32.StdEncoding.EncodeToString(copied), hex.EncodeToString(copied),
			fmt.Sprintf("% x", copied), url.QueryEscape(string(copied)), "data:\n  pin: MTIz", "password=older", `{"pin":"1"}`,
		} {
			if got := shown(annotation); got != Masked {
				t.Fatalf("%q is shown as %q", annotation, got)
			}
		}
		if got := NewScrubber(annotated(packed)).Text("denied: " + packed); strings.Contains(got, packed[20:32]) {
			t.Fatalf("a server's message keeps the copy: %s", got)
		}
	}
}

func TestNamesAndSentencesInAnnotationsAreShown(t *testing.T) {
	for _, annotation := range []string{
		"true", "a-rather-long-release-name-of-2026", "shop:/Secret:production/database-credentials", "2026-01-02T03:04:05Z",
		"1b4e28ba-2fa1-11d2-883f-0016d3cca427", "https://wiki.example.com/rotation?team=shop", "*.example.com,example.com",
		"ConfigMap,CustomResourceDefinition.apiextensions.k8s.io,ValidatingWebhookConfiguration.admissionregistration.k8s.io",
		"Prune=false,Delete=false", "Rotated by the platform team (ask José).",
	} {
		if got := shown(annotation); got != annotation {
			t.Errorf("%q is shown as %q", annotation, got)
		}
	}
}
