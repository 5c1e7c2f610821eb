package load

import (
	"io"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/manifest"
)

// DumpOptions say how [Dump] finds its files.
type DumpOptions struct {
	// SkipSubfolders reads only the files directly in a folder.
	SkipSubfolders bool
	// Stdin is what the path "-" reads.
	Stdin io.Reader
}

// Saved is what a dump of a cluster holds.
type Saved struct {
	// Objects has each state of an object once, even if several files hold it.
	Objects []fieldwarden.Manifest
	// Skipped lists what may have been objects but could not be read. Show it to the
	// user, because an audit of Objects does not cover it.
	Skipped []*Error
}

// Dump reads live objects that kubectl get, the API server or a support bundle saved,
// as "blame -f" and "audit -f" do. The paths are files, folders or patterns.
//
// Unlike [Files], it ignores whatever is not an object, and takes a missing kind from
// the item's list or from a path such as "deployments/shop.json". A broken file in a
// folder is listed in Skipped. A broken file that paths names is an error, and so is a
// dump with no object. With an error, no object is returned.
func Dump(options DumpOptions, paths ...string) (Saved, error) {
	live, err := manifest.ReadLive(manifest.Sources{Paths: paths, Recursive: !options.SkipSubfolders, Stdin: options.Stdin})
	var saved Saved
	for _, problem := range live.Skipped {
		saved.Skipped = append(saved.Skipped, newError(problem))
	}
	if err != nil {
		return saved, joinProblems(err)
	}
	saved.Objects = withSources(live.Objects)
	return saved, nil
}
