package inspect

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

var (
	metadataPath    = tree.Path("metadata")
	lastAppliedPath = deployer.LastAppliedPath
)

// A subject is one object under audit. Rules check it by its metadata and its
// entries, which is all that a scan fetches.
type subject struct {
	*deployer.Subject
	facts
	hints deployer.Hints
}

// facts are what rules need to know beyond the object.
type facts struct {
	// removal says in a clause that the kind is not served in an API version, or
	// is empty.
	removal func(apiVersion string) string
	// isArm reports whether a custom resource's schema makes a field an arm of a
	// union.
	isArm func(fieldpath.Path) bool
	// wiped says that the object has fields and no entries, although its server
	// keeps entries.
	wiped bool
}

// A holder is one entry of a subject.
type holder = deployer.Holder

func newSubject(object *ownership.Object, known facts, options AuditOptions) *subject {
	hints := deployer.Hints{Deployers: options.Deployers, Trust: options.Trust, Person: options.Person}
	return &subject{deployer.Find(object, hints), known, hints}
}
