package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/testing/doctest"
	"github.com/fieldwarden/fieldwarden/projection"
)

func TestDocsShowOnlyCommandsThatParse(t *testing.T) {
	doctest.ParseCommands(t, "../..", newCommand)
}

func TestDocsShowOnlyProjectionFilesThatPassTheCheck(t *testing.T) {
	checked := 0
	for _, page := range doctest.Pages(t, "../..") {
		for _, code := range page.Code() {
			if code.Language != "yaml" || !strings.Contains(code.Text, "\nkind: Projection\n") {
				continue
			}
			checked++
			file := filepath.Join(t.TempDir(), "projection.yaml")
			if err := os.WriteFile(file, []byte(code.Text), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := projection.ReadFile(file); err != nil {
				t.Errorf("%s: %v", code.Place(), err)
			}
		}
	}
	if checked == 0 {
		t.Error("the docs show no projection file")
	}
}
