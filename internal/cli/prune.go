package cli

import (
	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/manifest"
	"github.com/fieldwarden/fieldwarden/plan"
)

// guardPrune keeps a prune from taking input that is missing for objects that have left.
func (b *batch) guardPrune() {
	if !b.options.Prune {
		return
	}
	b.empty = manifest.NoneMayBeEmpty
	if b.options.AllowEmpty {
		b.empty = manifest.AllMayBeEmpty
	}
	if b.recursive {
		return
	}
	b.options.Unread = func() (unread []fieldwarden.Manifest) {
		for _, m := range manifest.InSubfolders(manifest.Sources{Paths: b.paths()}) {
			unread = append(unread, fieldwarden.Manifest{Unstructured: m.Object, Source: plan.Source{File: m.File, Line: m.Line}})
		}
		return unread
	}
}
