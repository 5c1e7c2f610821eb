package fieldwarden

import (
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// scrubber hides a Secret's values: the manifest's, those that were seen or are to
// be written, and those of some more states.
func (it *item) scrubber(states ...cluster.Raw) secret.Scrubber {
	if it.id().kind != kinds.Secret {
		return secret.Scrubber{}
	}
	contents := []tree.Map{it.manifest}
	if it.Write != nil {
		contents = append(contents, it.Write.Content)
	}
	for _, state := range append(states, it.seen) {
		if object, err := state.Object(it.key.Resource); err == nil {
			contents = append(contents, object.Content)
		}
	}
	return secret.NewScrubber(contents...)
}

// noteWarnings passes the server's warnings on, once each. The object in the
// reply may hold values that admission has added.
func (it *item) noteWarnings(reply cluster.Reply) {
	if len(reply.Warnings) == 0 {
		return
	}
	scrubber := it.scrubber(reply.Body)
	for _, warning := range reply.Warnings {
		if warning = scrubber.Text(warning); !slices.Contains(it.warnings, warning) {
			it.warnings = append(it.warnings, warning)
		}
	}
}

// runScrubber hides the values of all of the run's Secrets: a controller may
// quote one in the status of another object.
func (r *run) runScrubber() secret.Scrubber {
	if r.scrubber == nil {
		manifests := make([]tree.Map, len(r.items))
		for i, it := range r.items {
			manifests[i] = it.manifest
		}
		r.scrubber = new(secret.NewScrubber(manifests...))
	}
	return *r.scrubber
}

// unmask returns a step's view of a Secret with the values put back, each from
// the first source that has it.
func unmask(masked tree.Map, sources ...tree.Map) tree.Map {
	if !secret.Is(masked) {
		return masked
	}
	content := tree.Copy(masked)
	for _, names := range [][]string{{"data"}, {"metadata", "annotations"}} {
		values := tree.Field[tree.Map](content, names...)
		for key := range values {
			for _, source := range sources {
				v, has := tree.Field[tree.Map](source, names...)[key]
				if has && strings.HasPrefix(tree.Field[string](values, key), secret.Masked) {
					values[key] = v
				}
			}
		}
	}
	return content
}
