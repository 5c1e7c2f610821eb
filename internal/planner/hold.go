package planner

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// holdVersion is the version of the format of [ownership.HoldAnnotation].
const holdVersion = 1

var holdPath = tree.Path("metadata", "annotations", ownership.HoldAnnotation)

// holdRecord is the annotation's value, as JSON.
type holdRecord struct {
	Version int         `json:"version"`
	Holds   []plan.Hold `json:"holds"`
}

type parsedHold struct {
	plan.Hold
	paths []ownership.Path
}

// holdsInForce returns the holds of an object that have not expired.
func holdsInForce(content tree.Map, now time.Time) (holds []parsedHold, err error) {
	text := tree.Field[string](content, "metadata", "annotations", ownership.HoldAnnotation)
	if text == "" {
		return nil, nil
	}
	unreadable := func(why string) error {
		return fmt.Errorf("its annotation %s %s; \"hold --release\" removes it", ownership.HoldAnnotation, why)
	}
	var record holdRecord
	err = json.Unmarshal([]byte(text), &record)
	switch {
	case record.Version > holdVersion:
		return nil, unreadable(fmt.Sprintf("has version %d, which needs a newer fieldwarden", record.Version))
	case err != nil || record.Version != holdVersion:
		return nil, unreadable("is damaged")
	}
	for _, hold := range record.Holds {
		parsed := parsedHold{Hold: hold}
		for _, text := range hold.Paths {
			path, err := ParseIgnore(text)
			if err != nil {
				return nil, unreadable("holds a path that is not valid")
			}
			parsed.paths = append(parsed.paths, path)
		}
		if hold.Until.After(now) {
			holds = append(holds, parsed)
		}
	}
	return holds, nil
}

// A reach is what some paths name in one state of an object.
type reach struct {
	paths   *ownership.PathSet
	content tree.Map
	finder  *tree.Finder
	places  *fieldpath.Set
}

func reachOf(paths []ownership.Path, content tree.Map) reach {
	r := reach{ownership.NewPathSet(paths), content, tree.NewFinder(content), fieldpath.NewSet()}
	for _, place := range r.paths.Find(content) {
		r.places.Insert(place.At)
	}
	return r
}

// touches reports whether a path names a field, something around it or a part of it.
func (r reach) touches(field fieldpath.Path) bool {
	return r.paths.Covers(field, r.content) || tree.Touches(r.places, r.finder.Place(field))
}

// describeHold completes a sentence about held fields.
func describeHold(hold plan.Hold) string {
	by := ""
	if hold.By != "" {
		by = fmt.Sprintf(" by %q", hold.By)
	}
	return fmt.Sprintf("held%s until %s: %q", by, hold.Until.UTC().Format(time.RFC3339), hold.Reason)
}

// honourHolds makes an apply ignore the held fields of the live object.
func (d *decider) honourHolds() {
	holds, err := holdsInForce(d.live.Content, d.now)
	switch {
	case err == nil:
	case d.RevertManual || d.RevertUnowned || d.ForceConflicts || len(d.TakeOver) > 0:
		d.breakOff(err) // Only these could undo a hotfix.
	default:
		d.warn(err.Error())
	}
	if len(holds) == 0 {
		return
	}
	// The holds themselves have to outlast a recreate, or the next apply would undo what they keep.
	held := []ownership.Path{ownership.PathOf(holdPath)}
	for _, hold := range holds {
		held = append(held, hold.paths...)
		reach := reachOf(hold.paths, d.live.Content)
		d.Absent = slices.DeleteFunc(slices.Clone(d.Absent), func(absent ownership.Path) bool {
			return slices.ContainsFunc(absent.Find(d.live.Content), reach.touches)
		})
		d.warn("left alone: " + someOf(hold.Paths) + ", " + describeHold(hold.Hold))
	}
	d.ignoreToo(held...)
}

// Hold is the goal that some fields be held, or no longer. It changes only the annotation.
type Hold struct {
	// Paths are the fields. None means those that have drifted, or for a Release all.
	Paths []ownership.Path
	Until time.Time
	// Reason and By are recorded for people to read.
	Reason, By string
	Release    bool
	// Hints and Rules find the drift.
	Hints deployer.Hints
	Rules DriftRules
}

// Decide is part of [Goal].
func (h Hold) Decide(live *ownership.Object, server Server, now time.Time) Decision {
	if live == nil {
		return Failed(errGone)
	}
	e := newOwnerEdit(live)
	old, err := holdsInForce(live.Content, now)
	if h.Release && len(h.Paths) == 0 {
		err = nil
	}
	if err = errors.Join(err, e.relabel(server)); err != nil {
		return Failed(err, live.Content)
	}
	paths := h.paths(e, now)
	var holds []plan.Hold
	var released []string
	for _, hold := range old {
		hold.Paths = slices.DeleteFunc(hold.Paths, func(path string) bool {
			_, ends := slices.BinarySearch(paths, path)
			ends = ends || h.Release && len(paths) == 0
			if ends {
				released = append(released, path)
			}
			return ends
		})
		if len(hold.Paths) > 0 {
			holds = append(holds, hold.Hold)
		}
	}
	switch {
	case !h.Release && len(paths) == 0:
		return Failed(Invalid("no drift was found on it, so there is nothing to hold: name the paths to hold"))
	case !h.Release:
		hold := plan.Hold{Paths: paths, Until: h.Until.UTC(), Reason: h.Reason, By: h.By}
		holds = append(holds, hold)
		e.explain("hold", "%s, %s", strings.Join(paths, ", "), describeHold(hold))
	case len(released) > 0:
		e.explain("hold", "releases %s", strings.Join(released, ", "))
	case len(paths) == 0 && tree.Has(live.Content, holdPath):
		e.explain("hold", "removes the annotation, which has no active hold")
	case len(old) > 0:
		return Failed(Invalid("no hold has that path; these are held: " + strings.Join(heldPaths(old), ", ")))
	default:
		return Decision{Step: plan.Step{Action: plan.Unchanged, Warnings: []string{"it has no hold"}}}
	}
	return storeHolds(e, holds, server)
}

func heldPaths(holds []parsedHold) (paths []string) {
	for _, hold := range holds {
		paths = append(paths, hold.Paths...)
	}
	return paths
}

// paths returns what to hold or release. A part of a drifted value stands for the whole of it,
// since an added list item cannot stay in part.
func (h Hold) paths(e *ownerEdit, now time.Time) (paths []string) {
	drift := FindDrift(deployer.Find(e.live, h.Hints), h.Rules, now)
	for _, field := range drift.Fields {
		if len(h.Paths) == 0 && !h.Release && field.Cause != plan.ByUnknown && field.Cause != plan.ByDeployer {
			paths = append(paths, pathString(field.Path))
		}
	}
	live := tree.NewFinder(e.live.Content)
	for _, path := range h.Paths {
		places := path.Find(e.live.Content)
		text, matched := path.String(), len(places) > 0
		for _, field := range drift.Fields {
			covers := path.Covers(field.Path, e.live.Content)
			if !covers && len(places) == 1 && tree.Within(places[0], live.Place(field.Path)) {
				text = pathString(field.Path)
			}
			matched = matched || covers
		}
		if !matched && !h.Release {
			e.warn("it has no field at %s, so the hold keeps that field absent", path)
		}
		paths = append(paths, text)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func storeHolds(e *ownerEdit, holds []plan.Hold, server Server) Decision {
	content := tree.Copy(e.live.Content)
	tree.Prune(content, holdPath)
	if len(holds) > 0 {
		text, err := json.Marshal(holdRecord{holdVersion, holds})
		if err != nil {
			return Failed(err)
		}
		tree.Set(content, holdPath, string(text))
	}
	if tree.Same(content, e.live.Content, holdPath) {
		return unchanged()
	}
	// The server gives the entry back for as long as there is an annotation.
	entries := slices.DeleteFunc(e.entries, func(entry ownership.Entry) bool { return entry.Manager == ownership.HoldManager })
	write := Write{Verb: VerbRewrite, Manager: ownership.HoldManager, Content: content, Entries: entries}
	answer, err := server.DryRun(write)
	if err == nil && !tree.Same(content, answer.Content, holdPath) {
		err = errors.New("the server would not store the annotation " + ownership.HoldAnnotation)
	}
	if err != nil {
		return Failed(err, e.live.Content)
	}
	decision := Decision{Step: e.step, Write: &write, Expected: ownership.Visible(answer.Content)}
	before, after := secret.MaskPair(ownership.Visible(e.live.Content), decision.Expected)
	decision.Step.Action, decision.Step.Changes = plan.Rewrite, changesBetween(before, after)
	decision.Step.Before, decision.Step.After = &unstructured.Unstructured{Object: before}, &unstructured.Unstructured{Object: after}
	return decision
}
