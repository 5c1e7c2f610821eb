package secret

import (
	"encoding/base64"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func TestTextHidesValuesAndLeavesTheRest(t *testing.T) {
	scrubber := NewScrubber(tree.Map{
		"apiVersion": "v1", "kind": "Secret",
		"data":       tree.Map{"password": base64.StdEncoding.EncodeToString([]byte("hunter2"))},
		"stringData": tree.Map{"key": "BEGIN\nMIIEvQIBADANBgkqhkiG\n9w0BAQEFAASCBKcwggSj\nEND", "flag": "1"},
	})
	for text, want := range map[string]string{
		"hunter2 is too weak":                           "*** is too weak",
		"got aHVudGVyMg== here":                         "got *** here",
		"got [104 117 110 116 101 114 50]":              "got [***]",
		"got 68756e74657232.":                           "got ***.",
		"bad line (9w0BAQEFAASCBKcwggSj)":               "bad line (***)",
		"starts with (MIIEvQIBADANB...)":                "starts with (***...)",
		"cut short at hunt":                             "cut short at ***",
		`flag "1" is 1 too many`:                        `flag "***" is 1 too many`,
		`denied: {"data":{"unseen":"abc"},"kind":"x"}`:  `denied: {"data":***`,
		"denied: Data:map[string][]byte{unseen: [1 2]}": "denied: Data:***",
		"denied:\ndata:\n  unseen: abc":                 "denied:\ndata:***",
		`denied: {"metadata":{"name":"a"}}`:             `denied: {"metadata":{"name":"a"}}`,
		"data: Too long: may not be more than 9 bytes":  "data: Too long: may not be more than 9 bytes",
	} {
		if got := scrubber.Text(text); got != want {
			t.Errorf("%q becomes %q, not %q", text, got, want)
		}
	}
	if text := `{"data":{"a":"b"}}`; NewScrubber(tree.Map{"apiVersion": "v1", "kind": "ConfigMap"}).Text(text) != text {
		t.Error("a text about a ConfigMap is changed")
	}
}
