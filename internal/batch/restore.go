package batch

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// RestoreOptions mean the same as their namesakes in fieldwarden.RestoreOptions.
type RestoreOptions struct{ Force, Prune, OtherCluster bool }

// Restore makes each object of a backup as it was. The backup says which manager and
// set it is about. Of the Rules of the options, only what forbids or allows a delete counts.
func Restore(ctx context.Context, c *cluster.Cluster, file string, how RestoreOptions, options Options) Report {
	saved, err := backup.ReadFile(file)
	if err != nil {
		return Report{Err: err}
	}
	r := newRun(ctx, c, asRunOf(saved.Header, options))
	defer r.abort(nil)
	if saved.Torn > 0 {
		r.warnings = append(r.warnings,
			fmt.Sprintf("%s:%d: the last line is incomplete, probably after a crash, and was skipped", file, saved.Torn))
	}
	r.moveToServedVersions(saved.Entries)
	successors := planner.Successors{}
	all, index := r.restoreTasks(file, saved, how, successors)
	r.observe(all)
	if !how.OtherCluster && r.refuseOtherCluster(saved, all) {
		return r.report(all, nil)
	}
	tasks := filter(all, func(t *Task) bool { return !t.removes() })
	leaving := filter(all, (*Task).removes)
	tasks = append(tasks, r.findSuccessors(tasks, successors)...)
	r.around.keep(refsOf(tasks)...)
	r.check(tasks, index, func(*Task) bool { return false })

	var set *setRun
	hasMembers := slices.ContainsFunc(tasks, func(t *Task) bool { return t.policy.Set != "" })
	createdSet := how.Prune && r.Set != nil && slices.ContainsFunc(saved.Entries, r.createsParent)
	if hasMembers || createdSet {
		set = r.openSet(tasks, index)
	}
	staying := refsOf(tasks)
	if r.Set != nil && (hasMembers || !createdSet) {
		staying = append(staying, r.Set.Parent)
	}
	r.planRemovals(leaving, tasks, staying)
	r.postponeContested(tasks, leaving)
	endsSet := createdSet && !hasMembers && !slices.ContainsFunc(leaving, (*Task).spared)
	if endsSet {
		set.planRemoval()
	} else if hasMembers {
		set.planRecord()
	}
	all = slices.Concat(tasks, leaving)
	r.writing(all, func() {
		r.openGates(set.withParent(all)...)
		if hasMembers {
			set.widen()
		}
		r.writeOwnersFirst(tasks, successors)
		r.putBackHolders(tasks)
		set.confirm(tasks)
		r.awaitReady(tasks)
		if r.troubled() {
			return
		}
		r.followVersions(leaving, tasks)
		own := r.removeStages(leaving)
		if endsSet {
			set.remove(leaving)
		}
		r.finishRemovals(leaving, own)
	})
	return r.report(all, set)
}

// asRunOf returns options with the manager and the set of the run that made a backup.
func asRunOf(header backup.Header, options Options) Options {
	given := options.Rules
	options.Set, options.Prune = nil, false
	options.Rules = planner.Rules{Base: planner.Policy{Manager: header.Manager, DeleteData: given.Base.DeleteData}}
	for _, rule := range given.List {
		amend := rule.Amend
		rule.Amend = func(policy *planner.Policy) {
			whole := *policy
			amend(&whole)
			policy.NeverPrune = whole.NeverPrune
		}
		options.Rules.List = append(options.Rules.List, rule)
	}
	if header.Set != nil {
		// A set that does not parse is none of ours, and is not recorded.
		if set, err := applyset.Parse(header.Set.Kind+"/"+header.Set.Name, header.Set.Namespace); err == nil {
			options.Set, options.Rules.Base.Set = &set, set.ID()
		}
	}
	return options
}

func (r *run) createsParent(entry backup.Entry) bool {
	return entry.Before == nil && r.Set != nil && ownership.RefOf(entry.After.Object) == r.Set.Parent
}

func (t *Task) removes() bool {
	_, removes := t.Goal.(planner.Remove)
	return removes
}

// restoreTasks returns a resolved task for each saved object and, with Prune, for each that the run created.
func (r *run) restoreTasks(file string, saved *backup.Backup, how RestoreOptions, successors planner.Successors) ([]*Task, index) {
	var inputs []Input
	entries, befores := map[plan.Source]backup.Entry{}, map[plan.Source]*ownership.Object{}
	created := 0
	for _, entry := range saved.Entries {
		source := plan.Source{File: file, Line: entry.Line}
		switch {
		case r.createsParent(entry):
			continue
		case entry.Before == nil && !how.Prune:
			created++
			continue
		}
		object, err := ownership.Read(entry.Object())
		if err != nil {
			r.abort(fmt.Errorf("%s: %w", source, err))
			return nil, nil
		}
		inputs = append(inputs, Input{Content: ownership.Visible(object.Content), Source: source})
		entries[source], befores[source] = entry, object
	}
	if created > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("the run also created %s; to remove what it created: --prune", phrase.Count(created, "object")))
	}
	tasks, _ := r.selectTasks(newTasks(inputs))
	return r.resolve(tasks, func(t *Task) planner.Goal {
		entry, object := entries[t.Source], befores[t.Source]
		if entry.Before == nil {
			t.warnings = nil // They are about applying the object.
			return planner.Remove{Rules: r.Rules, Created: object.Content, Force: how.Force}
		}
		goal := planner.Restore{
			Before: object, Action: entry.Action, Force: how.Force, HasStatus: t.Key.Resource.HasStatus,
			Manager: saved.Manager, Policy: t.policy, Successors: successors, Around: r.around,
		}
		if entry.After != nil {
			goal.After = entry.After.Object
		}
		if object.SetLabel() != t.policy.Set {
			t.policy.Set = ""
		}
		return goal
	})
}

// moveToServedVersions gives an object that was saved in an API version which has been
// removed the best one of today, unless the backup brings that version back. The server
// rejects it if its fields are not those of the new version.
func (r *run) moveToServedVersions(entries []backup.Entry) {
	for _, entry := range entries {
		kind := entry.Object().GroupVersionKind()
		if _, err := r.api.CurrentResource(r.ctx, kind); !cluster.IsUnknownKind(err) {
			continue
		}
		comesBack := slices.ContainsFunc(entries, func(crd backup.Entry) bool {
			if crd.Before == nil || crd.Before.GroupVersionKind().GroupKind() != kinds.CRD || kinds.Defined(crd.Before.Object) != kind.GroupKind() {
				return false
			}
			_, served := resourceOf(crd.Before.Object, kind)
			return served
		})
		if resource, err := r.api.Preferred(r.ctx, kind.GroupKind()); err == nil && !comesBack {
			entry.Object().SetGroupVersionKind(resource.GroupVersionKind)
			if entry.After != nil {
				entry.After.SetGroupVersionKind(resource.GroupVersionKind)
			}
		}
	}
}

// identity returns what tells a cluster from all others, whatever its address: the uid
// of a namespace that cannot be deleted. It is empty for a user who may not read that.
func (r *run) identity() (string, error) {
	namespaces := cluster.Resource{GroupVersionKind: kinds.Namespace.WithVersion("v1"), Plural: "namespaces"}
	raw, err := r.api.Get(r.ctx, cluster.Key{Resource: namespaces, Name: metav1.NamespaceSystem})
	if err != nil && !apierrors.IsForbidden(err) {
		return "", fmt.Errorf("reading the identity of the cluster: %w", err)
	}
	return raw.Version().UID, nil
}

// refuseOtherCluster refuses every task unless the backup is known to be of this cluster,
// and reports whether the run ends here.
func (r *run) refuseOtherCluster(saved *backup.Backup, tasks []*Task) bool {
	here := ""
	if saved.Cluster != "" {
		var err error
		if here, err = r.identity(); err != nil {
			r.abort(err)
			return true
		}
	}
	var message string
	switch host := r.api.Host(); {
	case here != "" && here == saved.Cluster, here == "" && (host == saved.Server || holdsSavedObject(saved, tasks)):
		return false
	case here != "":
		message = fmt.Sprintf("the backup is from another cluster: the one at %s, whose namespace kube-system has the uid %s. "+
			"This one, at %s, has %s", saved.Server, saved.Cluster, host, here)
	default:
		message = fmt.Sprintf("the backup may be from another cluster: it was made at %s, and this is %s", saved.Server, host)
	}
	for _, t := range tasks {
		refusal := &plan.Refusal{Reason: plan.OtherCluster, Message: message, Remedies: []plan.Remedy{{Flag: "other-cluster"}}}
		t.Step, t.Cause = plan.Step{Action: plan.Refuse, Outcome: plan.NotWritten, Refusal: refusal}, nil
	}
	return true
}

// holdsSavedObject reports whether a live object has a uid that is in the backup.
func holdsSavedObject(saved *backup.Backup, tasks []*Task) bool {
	uids := sets.New[string]()
	for _, t := range tasks {
		uids.Insert(t.Seen.Version().UID)
	}
	uids.Delete("")
	return slices.ContainsFunc(saved.Entries, func(entry backup.Entry) bool {
		return uids.Has(string(entry.Object().GetUID())) || entry.After != nil && uids.Has(string(entry.After.GetUID()))
	})
}
