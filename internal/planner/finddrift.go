package planner

import (
	"slices"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// DriftRules say what [FindDrift] compares an object with, and what counts.
type DriftRules struct {
	// Wanted is nil if only managedFields says what should be there.
	Wanted *Wanted
	// Strict makes a scale and the fields of unknown managers count.
	Strict bool
	// MetadataOnly says that the rest of the object has not been read. The result then has
	// no values, and may list too much. If it lists nothing, neither would the whole object,
	// unless Wanted is a file.
	MetadataOnly bool
	// Removed are fields that a watch saw leave the deployer's entry with no deploy. It may be nil.
	Removed *fieldpath.Set
}

// Wanted is the manifest that an object was deployed from.
type Wanted struct {
	// Content has been through [Normalize], and is in the object's API version.
	Content tree.Map
	Shape   model.Shape
	// Exact says that the server stores every value of Content, even a zero or an empty object.
	Exact bool
	// File says that the user gave it. Otherwise it is the deployer's own record, and what
	// the deployer still owns needs no comparing.
	File bool
	// Record is the deployer's record beside a File, or nil. It keeps a field that the file
	// lacks from passing for an added one.
	Record tree.Map
}

// Drift is how an object differs from what was deployed.
type Drift struct {
	// Deployer is empty if nothing says who deploys the object.
	Deployer string
	// Fields are sorted by path.
	Fields []DriftField
	// Unfinished says that a revert was stopped between its two writes.
	Unfinished bool
	// HoldErr is why the object's holds could not be read.
	HoldErr error
}

// A DriftField is one difference. Its values are not masked.
type DriftField struct {
	Path   fieldpath.Path
	Change plan.DriftChange
	Cause  plan.DriftCause
	// Owner is the entry that holds the field, or nil.
	Owner *deployer.Holder
	// Live and Wanted are nil on a side that lacks the field, or is not known.
	Live, Wanted any
	// Hold is the hold that is in force on the field, or nil.
	Hold *plan.Hold
	// Counts says that it is drift, and is not only worth a mention.
	Counts bool
}

// FindDrift compares an object with what was deployed. It asks no server. Without a manifest,
// it finds nothing on an object that no tool deploys.
func FindDrift(subject *deployer.Subject, rules DriftRules, now time.Time) Drift {
	return newDriftFinder(subject, rules).find(now)
}

// A role is the part that an entry plays in an object. Of several owners of one field,
// the earliest role in this list explains its value.
type role int

const (
	roleDeployer role = iota
	// roleAccepted is a controller, a trusted manager, or one that applies a part on purpose.
	roleAccepted
	// roleFormer deployed the object before. Its fields are for an audit to report.
	roleFormer
	rolePerson
	roleUnknown
)

type roledEntry struct {
	*deployer.Holder
	role role
}

type driftFinder struct {
	DriftRules
	subject  *deployer.Subject
	deployer string
	kind     kinds.Kind
	entries  []roledEntry
	live     *tree.Finder
	fields   []DriftField
}

func newDriftFinder(subject *deployer.Subject, rules DriftRules) *driftFinder {
	f := &driftFinder{
		DriftRules: rules, subject: subject, deployer: subject.Deployer,
		kind: kinds.Of(subject.GroupKind()), live: tree.NewFinder(subject.Content),
	}
	switch {
	case rules.Wanted != nil && rules.Wanted.File:
		f.deployer = subject.DeployerOf(rules.Wanted.Content)
	case subject.Operated:
		f.deployer = ""
	case !subject.Controlled():
		f.deployer = subject.LikelyDeployer()
	}
	for _, entry := range subject.Entries {
		holder := subject.Holder(entry)
		f.entries = append(f.entries, roledEntry{holder, f.roleOf(holder)})
	}
	slices.SortStableFunc(f.entries, func(a, b roledEntry) int { return int(a.role - b.role) })
	return f
}

func (f *driftFinder) roleOf(h *deployer.Holder) role {
	rewriter, _ := h.InterruptedRewriteOf()
	kind := h.Kind()
	switch {
	// kubectl applies and scales under one name.
	case h.Subresource == "" && rewriter == f.deployer && (kind != plan.Person || h.Applied() || f.subject.ApplyEntry(f.deployer) == nil),
		h.Manager == ownership.RevertManager:
		return roleDeployer
	case kind == plan.Controller || h.Auxiliary() || !slices.ContainsFunc(f.subject.Holders, func(other *deployer.Holder) bool {
		return other.Manager == h.Manager
	}):
		return roleAccepted
	case h.Manager == ownership.BeforeFirstApply || (kind == plan.KubectlApply || kind == plan.DeployTool) && h.Former():
		return roleFormer
	case kind == plan.Person || kind == plan.KubectlApply:
		return rolePerson
	}
	return roleUnknown
}

func (f *driftFinder) find(now time.Time) Drift {
	drift := Drift{Deployer: f.deployer}
	if f.deployer == "" && f.Wanted == nil || terminatingRefusal(f.subject.Object) != nil {
		return drift
	}
	if f.Wanted != nil {
		f.compareFields(f.Wanted.Content, f.subject.Content, nil, f.Wanted.Shape)
	}
	f.findExtra()
	f.findRemoved()
	holds, err := holdsInForce(f.subject.Content, now)
	f.noteHolds(holds)
	for i := range f.fields {
		field := &f.fields[i]
		field.Counts = field.Hold == nil && (field.Counts || f.Strict)
	}
	slices.SortStableFunc(f.fields, func(a, b DriftField) int { return a.Path.Compare(b.Path) })
	drift.Fields, drift.HoldErr = f.fields, err
	drift.Unfinished = slices.ContainsFunc(f.entries, func(e roledEntry) bool { return e.Manager == ownership.RevertManager })
	return drift
}

var replicasPath = tree.Path("spec", "replicas")

// add records a difference. owner is nil if nobody holds the field.
func (f *driftFinder) add(path fieldpath.Path, change plan.DriftChange, owner *roledEntry, wanted any) {
	field := DriftField{Path: path.Copy(), Change: change, Cause: plan.ByUnrecorded, Live: f.live.Value(path), Wanted: wanted}
	if owner != nil {
		field.Owner = owner.Holder
	}
	switch {
	case owner != nil && owner.role < rolePerson:
		field.Cause = plan.ByDeployer
	case path.Equals(replicasPath) || owner != nil && owner.Subresource == "scale":
		field.Cause = plan.ByScale
	case owner != nil && owner.role == rolePerson:
		field.Cause = plan.ByPerson
	case owner != nil:
		field.Cause = plan.ByUnknown
	}
	// An added field that nobody owns may be admission's.
	field.Counts = field.Cause != plan.ByScale && field.Cause != plan.ByUnknown && (owner != nil || change != plan.FieldAdded)
	f.fields = append(f.fields, field)
}

// findRemoved lists the fields that were seen to go, where no manifest shows them.
func (f *driftFinder) findRemoved() {
	if f.Removed == nil || f.Wanted != nil {
		return
	}
	for _, path := range roots(f.Removed) {
		if !f.live.Has(path) && !isBookkeeping(path) && !f.kind.Keeps(path, f.subject.Content) {
			f.add(path, plan.FieldRemoved, nil, nil)
		}
	}
}

// findExtra lists what people and unknown managers hold, and no manifest is known to set.
func (f *driftFinder) findExtra() {
	if len(f.entries) == 0 && f.Wanted != nil {
		f.findUntracked()
	}
	listed := fieldpath.NewSet()
	for _, field := range f.fields {
		listed.Insert(field.Path)
	}
	var wanted *fieldpath.Set
	for i, entry := range f.entries {
		if entry.role < rolePerson {
			continue
		}
		if wanted == nil {
			wanted = f.wantedPaths()
		}
		// Parents come before their parts.
		paths := tree.Paths(entry.Fields)
		slices.SortFunc(paths, fieldpath.Path.Compare)
		for _, path := range paths {
			if !withinAny(listed, path) && !tree.Touches(wanted, path) && f.isExtra(path, entry) {
				listed.Insert(path)
				change, before := f.changeOfExtra(path)
				f.add(path, change, &f.entries[i], before)
			}
		}
	}
}

// isExtra reports whether a member of an entry is worth listing. A list item is listed as
// one, unless others have a part in it. An object or a list is listed by its parts.
func (f *driftFinder) isExtra(path fieldpath.Path, entry roledEntry) bool {
	isItem, isScale := path[len(path)-1].FieldName == nil, path.Equals(replicasPath) || entry.Subresource == "scale"
	if tree.IsKey(path) || isBookkeeping(path) || !isScale && f.kind.Keeps(path, f.subject.Content) || isMetadataMap(path) {
		return false
	}
	for _, other := range f.entries {
		inside := tree.Below(other.Fields, path...) != nil
		if inside && !isItem || other.role < rolePerson && tree.Touches(other.Recorded(), path) {
			return false
		}
		// A deploy that sends stringData takes no key from the person who changed it.
		if other.role == roleDeployer && other.Fields.Has(path) && other.Time.After(entry.Time) {
			return false
		}
	}
	if f.MetadataOnly {
		return true
	}
	v, present := f.live.Get(path)
	return present && (len(path) > 1 || !tree.Empty(v))
}

// changeOfExtra says what can be known of a field that the manifest does not set.
func (f *driftFinder) changeOfExtra(path fieldpath.Path) (change plan.DriftChange, before any) {
	switch {
	case f.Wanted != nil && tree.Has(f.Wanted.Record, path):
		return plan.FieldChanged, valueAt(f.Wanted.Record, path)
	case f.deployerSet(path):
		return plan.FieldChanged, nil
	case f.Wanted == nil || tools.IsMark(path):
		return plan.FieldEdited, nil
	}
	return plan.FieldAdded, nil
}

func (f *driftFinder) deployerSet(path fieldpath.Path) bool {
	return slices.ContainsFunc(f.entries, func(e roledEntry) bool { return e.role == roleDeployer && tree.Touches(e.Fields, path) })
}

// findUntracked lists the keys that the manifest lacks on an object with no entries. The
// server records no owner for a write to such an object. It looks only where no default goes.
func (f *driftFinder) findUntracked() {
	for _, names := range [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"data"}, {"binaryData"}} {
		for key := range tree.Field[tree.Map](f.subject.Content, names...) {
			path := tree.Path(append(slices.Clip(names), key)...)
			if !tree.Has(f.Wanted.Content, path) && !tree.Has(f.Wanted.Record, path) && !tools.IsMark(path) &&
				!isBookkeeping(path) && !f.kind.Keeps(path, f.subject.Content) {
				f.add(path, plan.FieldAdded, nil, nil)
			}
		}
	}
}

// noteHolds gives each field the longest hold that touches it.
func (f *driftFinder) noteHolds(holds []parsedHold) {
	states := []tree.Map{f.subject.Content}
	if f.Wanted != nil {
		states = append(states, f.Wanted.Content)
	}
	for _, hold := range holds {
		for _, content := range states {
			reach := reachOf(hold.paths, content)
			for i, field := range f.fields {
				if (field.Hold == nil || hold.Until.After(field.Hold.Until)) && reach.touches(field.Path) {
					f.fields[i].Hold = &hold.Hold
				}
			}
		}
	}
}

// withinAny reports whether a set holds a path or something around it.
func withinAny(set *fieldpath.Set, path fieldpath.Path) bool {
	for n := range path {
		if set.Has(path[:n+1]) {
			return true
		}
	}
	return false
}

func isBookkeeping(path fieldpath.Path) bool {
	return ownership.IsOurAnnotation(path) || path.Equals(deployer.LastAppliedPath) || path.Equals(holdPath)
}

// isMetadataMap reports whether a path ends at labels or annotations, as in a pod template too.
func isMetadataMap(path fieldpath.Path) bool {
	last := path[max(len(path)-2, 0):]
	return last.Equals(tree.Path("metadata", "labels")) || last.Equals(tree.Path("metadata", "annotations"))
}
