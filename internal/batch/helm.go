package batch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/helmstore"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/plan"
)

// skipHooks sets aside the Helm hooks that no install or upgrade runs. A pre-delete Job that
// was applied would clean up a release which is still in use.
func (r *run) skipHooks(tasks []*Task) (applied, skipped []*Task) {
	for _, t := range tasks {
		events := tools.HelmHookEvents(t.Manifest)
		if !t.undecided() || events == nil || slices.ContainsFunc(events, tools.HelmDeploysOn) {
			applied = append(applied, t)
			continue
		}
		skipped = append(skipped, t)
		r.warnings = append(r.warnings, fmt.Sprintf("%s is skipped: it is a Helm hook for %s", t.Ref, strings.Join(events, " and ")))
	}
	return applied, skipped
}

// checkReleases looks at the Helm releases that a run takes objects from. The others are
// manifests that the run was given and does not apply.
func (r *run) checkReleases(tasks, others []*Task) {
	taking := filter(tasks, func(t *Task) bool { return t.Notes.Release != nil })
	if len(taking) == 0 {
		return
	}
	refuseSeveralReleases(taking)
	given := map[objectID]bool{}
	for _, t := range slices.Concat(tasks, others) {
		given[t.id()] = true
	}
	for _, unit := range releasesOf(taking) {
		if namespace, name, found := strings.Cut(unit, "/"); found {
			r.warnOfLeftBehind(namespace, name, given)
		}
	}
}

// releasesOf lists the releases of some tasks, each as namespace/name.
func releasesOf(tasks []*Task) []string {
	units := map[string]bool{}
	for _, t := range tasks {
		units[t.Notes.Release.Mark.Unit] = true
	}
	return slices.Sorted(maps.Keys(units))
}

// refuseSeveralReleases refuses the objects that one name would take from more than one release.
func refuseSeveralReleases(taking []*Task) {
	byName := map[string][]*Task{}
	for _, t := range taking {
		byName[t.Notes.Release.TakenAs] = append(byName[t.Notes.Release.TakenAs], t)
	}
	delete(byName, "")
	for name, tasks := range byName {
		releases := releasesOf(tasks)
		if len(releases) == 1 {
			continue
		}
		for _, t := range tasks {
			mark := t.Notes.Release.Mark
			refusal := &plan.Refusal{
				Reason: plan.Foreign, Owner: &mark,
				Message: fmt.Sprintf("belongs to the Helm release %s, but --take-over %s matches several releases (%s): "+
					"name each one that you want",
					mark.Unit, name, strings.Join(releases, ", ")),
				Remedies: []plan.Remedy{{Flag: "take-over", Value: tools.Helm + "/" + mark.Unit}},
			}
			step := plan.Step{Action: plan.Refuse, Outcome: plan.NotWritten, Refusal: refusal}
			t.Result, t.checked, t.After = commit.Result{Step: step, Seen: t.Seen, Notes: t.Notes}, nil, nil
		}
	}
}

// warnOfLeftBehind names the objects of a release that are not among the manifests. Once the
// release's record is deleted, nothing else remembers them.
func (r *run) warnOfLeftBehind(namespace, name string, given map[objectID]bool) {
	record, err := helmstore.Deployed(r.ctx, r.api.Cluster, namespace, name)
	if err != nil && !r.abortOn(err) {
		r.warnings = append(r.warnings, "cannot check that the manifests have all objects of the Helm release: "+err.Error())
	}
	if record == nil {
		return
	}
	var missing []string
	for _, manifest := range record.Manifests {
		ref := ownership.RefOf(manifest)
		id := idOf(ref)
		// The record does not say which kinds have namespaces.
		if !given[objectID{id.kind, cmp.Or(id.namespace, namespace), id.name}] && !given[objectID{id.kind, "", id.name}] {
			missing = append(missing, ref.String())
		}
	}
	if missing != nil {
		r.warnings = append(r.warnings, fmt.Sprintf("these objects of the Helm release %s/%s are not in the manifests, "+
			"so they stay with Helm and are never pruned: %s", namespace, name, strings.Join(missing, ", ")))
	}
}
