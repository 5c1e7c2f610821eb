package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A rule is one sort of finding.
type rule struct {
	name     string
	severity Severity
	find     func(*subject) []problem
}

// rules is in the order that the findings of one object are listed in.
var rules = []rule{
	{"unserved-version", SeverityError, unservedVersions},
	{"wedge", SeverityError, wedges},
	{"two-deployers", SeverityWarning, twoDeployers},
	{"client-side-apply", SeverityWarning, unfinishedMove},
	{"hand-edit", SeverityWarning, handEdits},
	{"hand-scaled", SeverityWarning, handScaled},
	{"apply-and-update", SeverityWarning, applyAndUpdate},
	{"before-first-apply", SeverityWarning, beforeFirstApply},
	{"ancient-changes", SeverityWarning, mergedEntries},
	{"wiped", SeverityWarning, wipedEntries},
	{"interrupted-rewrite", SeverityInfo, interruptedRewrites},
}

// A problem is what a rule found.
type problem struct {
	message string
	culprit []*holder
	fields  []fieldpath.Path
	// fix is the command and its flags, without the object. It may hold
	// unknownDeployer.
	fix []string
	// harmless lowers the rule's severity to SeverityInfo.
	harmless bool
}

// unknownDeployer stands in a fix for a deployer that the object does not name.
const unknownDeployer = "\x00"

// handOver is the problem of an entry whose fields should all be another's.
func handOver(h *holder, to, format string, args ...any) problem {
	return problem{
		message: fmt.Sprintf(format, args...),
		culprit: []*holder{h},
		fields:  tree.Paths(h.MovableFields()),
		fix:     []string{"transfer", "--from", h.Manager, "--to", cmp.Or(to, unknownDeployer)},
	}
}

func unservedVersions(s *subject) []problem {
	found := problem{fix: []string{"repair"}}
	var clauses []string
	for _, entry := range s.Entries { // Trust does not fix these.
		if entry.APIVersion == s.Content["apiVersion"] {
			continue
		}
		if removal := s.removal(entry.APIVersion); removal != "" {
			found.culprit = append(found.culprit, s.Holder(entry))
			clauses = append(clauses, fmt.Sprintf("the managedFields entry of %q names %s, %s", entry.Manager, entry.APIVersion, removal))
		}
	}
	if clauses == nil {
		return nil
	}
	found.message = clauses[0]
	if len(clauses) > 1 {
		found.message += fmt.Sprintf(" (%d entries name such a version)", len(clauses))
	}
	found.message += ". Applies can fail, and any other write can erase the object's managedFields"
	return []problem{found}
}

func twoDeployers(s *subject) (found []problem) {
	for _, h := range s.Rivals {
		if !s.isUnfinishedMove(h) {
			p := handOver(h, s.Deployer,
				"both %q and %q deploy it, or once did. The %s of %q can cause conflicts, or stay after leaving the manifest",
				s.Deployer, h.Manager, fieldCount(h), h.Manager)
			p.harmless = s.Operated
			found = append(found, p)
		}
	}
	return found
}

func (s *subject) isUnfinishedMove(rival *holder) bool {
	clientSide := rival.Manager == ownership.ClientSideApply || !rival.Applied() && rival.Fields.Has(lastAppliedPath)
	return clientSide && s.ApplyEntry(s.Deployer) != nil
}

func unfinishedMove(s *subject) (found []problem) {
	for _, h := range s.Rivals {
		if s.isUnfinishedMove(h) {
			found = append(found, handOver(h, s.Deployer,
				"%q still owns %s from client-side apply, which %q cannot remove", h.Manager, fieldCount(h), s.Deployer))
		}
	}
	return found
}

// handEdits finds what drift finds from managedFields alone. Another kubectl apply is left to
// twoDeployers, and a scale to handScaled.
func handEdits(s *subject) (found []problem) {
	if !s.DeployedByTool() || len(s.Main(func(h *holder) bool { return h.Kind() == plan.Person })) == 0 {
		return nil
	}
	for _, field := range planner.FindDrift(s.Subject, planner.DriftRules{MetadataOnly: true}, time.Now()).Fields {
		if !field.Counts || field.Owner.Kind() != plan.Person {
			continue
		}
		i := slices.IndexFunc(found, func(p problem) bool { return p.culprit[0].SameOwner(field.Owner.Entry) })
		if i < 0 {
			i, found = len(found), append(found, problem{culprit: []*holder{field.Owner}, fix: revertFix(s.hints)})
		}
		found[i].fields = append(found[i].fields, field.Path)
	}
	for i, p := range found {
		found[i].message = fmt.Sprintf("%q set %s by hand. The next deploy by %q leaves the edit in place, or conflicts with it",
			p.culprit[0].Manager, phrase.Count(len(p.fields), "field"), s.Deployer)
	}
	return found
}

// revertFix passes on what the user said of managers, so that the revert takes the same fields for edits.
func revertFix(hints deployer.Hints) []string {
	fix := []string{"revert"}
	add := func(flag string, names []string) {
		for _, name := range names {
			fix = append(fix, flag, name)
		}
	}
	add("--deployer", hints.Deployers)
	add("--trust", hints.Trust)
	add("--person", hints.Person)
	return fix
}

var replicasPath = tree.Path("spec", "replicas")

// handScaled stands apart from hand edits because a transfer keeps the count.
func handScaled(s *subject) (found []problem) {
	for _, h := range s.Holders {
		byHand := h.Kind() == plan.Person && (h.Manager != s.Deployer || h.Subresource != "")
		if byHand && s.DeployedByTool() && h.Fields.Has(replicasPath) {
			found = append(found, problem{
				message: fmt.Sprintf("%q set the replica count by hand, so a different count in the manifest of %q causes a conflict. "+
					"Run the fix only if the manifest sets a count: otherwise the next apply resets it", h.Manager, s.Deployer),
				culprit: []*holder{h},
				fields:  []fieldpath.Path{replicasPath},
				fix:     []string{"transfer", "--from", h.Manager, "--to", s.Deployer, "--path", ownership.PathOf(replicasPath).String()},
			})
		}
	}
	return found
}

func applyAndUpdate(s *subject) (found []problem) {
	for _, h := range s.Main(func(h *holder) bool { return !h.Applied() && s.ApplyEntry(h.Manager) != nil }) {
		// Controllers mix the two on purpose, and several may share one name.
		if h.Manager == s.Deployer || h.IsTool() {
			p := handOver(h, h.Manager,
				"%q has both an Apply and an Update entry. Its applies can conflict with, and never remove, the %s in the Update entry",
				h.Manager, fieldCount(h))
			p.harmless = s.Operated
			found = append(found, p)
		}
	}
	return found
}

func beforeFirstApply(s *subject) (found []problem) {
	for _, h := range s.Main(func(h *holder) bool { return h.Manager == ownership.BeforeFirstApply }) {
		if s.Deployer == "" && (s.Controlled() || kinds.BornEmpty(s.GroupKind())) {
			continue
		}
		found = append(found, handOver(h, s.LikelyDeployer(),
			"the placeholder %q owns %s that the object had before its first apply. An apply cannot remove such fields",
			h.Manager, fieldCount(h)))
	}
	return found
}

func mergedEntries(s *subject) (found []problem) {
	for _, h := range s.Main(func(h *holder) bool { return h.Manager == deployer.AncientChanges }) {
		if s.Deployer == "" && (s.Controlled() || kinds.BornEmpty(s.GroupKind())) {
			continue
		}
		p := handOver(h, s.LikelyDeployer(),
			"more than ten managers updated it, so the server merged the oldest into %q. An apply cannot remove its %s",
			h.Manager, fieldCount(h))
		p.harmless = s.Operated
		found = append(found, p)
	}
	return found
}

func wipedEntries(s *subject) []problem {
	if !s.wiped {
		return nil
	}
	return []problem{{
		message: "it has no managedFields entries, so conflicts are not detected, and an apply cannot remove its current fields",
		fix:     []string{"transfer", "--unowned", "--to", cmp.Or(s.LikelyDeployer(), unknownDeployer)},
	}}
}

func interruptedRewrites(s *subject) (found []problem) {
	for _, h := range s.Main(func(h *holder) bool { _, ok := h.InterruptedRewriteOf(); return ok }) {
		manager, _ := h.InterruptedRewriteOf()
		found = append(found, handOver(h, manager,
			"a run of %q was interrupted and left the entry %q. Its next apply also fixes this",
			manager, h.Manager))
	}
	return found
}

func fieldCount(h *holder) string { return phrase.Count(h.MovableFields().Size(), "field") }
