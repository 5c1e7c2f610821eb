package ownership

import (
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

const (
	// ClientSideApply is the manager of kubectl apply without --server-side.
	ClientSideApply = "kubectl-client-side-apply"
	// RewriteSuffix ends the name under which fieldwarden rewrites content and owners together.
	RewriteSuffix = "/rewrite"
	// RestoreManager names a restore's writes. No entry of its outlasts the restore.
	RestoreManager = "fieldwarden-restore"
	// TransferManager names the writes of a transfer or a repair. They change no value, so it never gets an entry.
	TransferManager = "fieldwarden-transfer"
	// RevertManager sends a revert. A second write gives its fields to the deployer, so it keeps no entry.
	RevertManager = "fieldwarden-revert"
	// HoldManager writes HoldAnnotation, and nothing else.
	HoldManager = "fieldwarden-hold"
	// HoldAnnotation lists, as JSON with a version, the fields that are held and until when.
	HoldAnnotation = "fieldwarden.io/hold"
)

// InterruptedRewriteOf returns the manager whose rewrite left this entry behind, if it is such an entry.
func (e Entry) InterruptedRewriteOf() (manager string, ok bool) {
	manager, ok = strings.CutSuffix(e.Manager, RewriteSuffix)
	return manager, ok && manager != "" && !e.Applied()
}

var ourAnnotations = fieldpath.NewSet(
	tree.Path("metadata", "annotations", OwnerAnnotation),
	tree.Path("metadata", "annotations", AppliedAnnotation),
	tree.Path("metadata", "annotations", UserAnnotation),
)

// IsOurAnnotation reports whether a field is one that fieldwarden adds to the objects that it applies.
func IsOurAnnotation(field fieldpath.Path) bool { return ourAnnotations.Has(field) }

// AppliedAnnotation holds the fingerprint of our last write: "v1:", a digest of
// what we were asked to apply, ":", and a digest of the state that the server
// made of it. If both still match, applying again would change nothing.
//
// Any other value merely costs a dry run, so a later version of the format
// needs no migration. No Secret's values enter either digest.
const AppliedAnnotation = "fieldwarden.io/applied"

// AlteredPrefix starts that annotation if admission has changed one of our values. The word takes the
// place of the request's digest, and so matches no manifest: the webhook may be gone by the next run.
const AlteredPrefix = "v1:admitted:"
