package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// fightTakings is how often a field has to change hands between two managers to be fought
	// over. Twice is only a hotfix and the deploy that undoes it.
	fightTakings = 3
	// fightPause is the longest time between two takings of one fight.
	fightPause = 6 * time.Hour
	// mostTakings bounds what is remembered of one object.
	mostTakings = 8
)

// A taking is some fields that went from one manager to another.
type taking struct {
	from, to string
	fields   *fieldpath.Set
	// count says how often in a row they have changed hands between the two.
	count int
	at    time.Time
}

// takingsAfter adds the takings between two states to the earlier ones, and reports the fights.
func takingsAfter(earlier []taking, before, after *ownership.Object, now time.Time) (takings []taking, fights []batch.Event) {
	takings = slices.DeleteFunc(slices.Clone(earlier), func(t taking) bool { return now.Sub(t.at) > fightPause })
	was, is := fieldsByManager(before), fieldsByManager(after)
	for from, held := range was {
		left := held.Leaves().Difference(cmp.Or(is[from], fieldpath.NewSet()))
		for to, holds := range is {
			next := taking{from, to, left.Intersection(holds).Difference(cmp.Or(was[to], fieldpath.NewSet())), 1, now}
			if next.fields.Empty() {
				continue
			}
			if i := slices.IndexFunc(takings, next.undoes); i >= 0 {
				next.fields, next.count = next.fields.Intersection(takings[i].fields), takings[i].count+1
				takings = slices.Delete(takings, i, i+1)
			}
			takings = append(takings, next)
			if next.count >= fightTakings {
				fights = append(fights, next.fight())
			}
		}
	}
	return takings[max(len(takings)-mostTakings, 0):], fights
}

func (t taking) undoes(last taking) bool {
	return t.from == last.to && t.to == last.from && !t.fields.Intersection(last.fields).Empty()
}

func (t taking) fight() batch.Event {
	first, second := min(t.from, t.to), max(t.from, t.to)
	paths := strings.Join(ownership.PathStrings(tree.Paths(t.fields)), ", ")
	return warning(reasonFight, fmt.Sprintf("%q and %q keep taking %s from each other. Only one of them should set it.", first, second, paths),
		first, second, paths)
}

// fieldsByManager leaves out reverts, which back off by themselves.
func fieldsByManager(object *ownership.Object) map[string]*fieldpath.Set {
	fields := map[string]*fieldpath.Set{}
	for _, entry := range object.Entries {
		if entry.Subresource != "status" && entry.Manager != ownership.RevertManager {
			name, _ := entry.InterruptedRewriteOf()
			fields[name] = entry.Fields.Union(cmp.Or(fields[name], fieldpath.NewSet()))
		}
	}
	return fields
}

// ownerChange reports that an object's marks name another owner than they did, or that another
// tool deploys the same fields.
func ownerChange(before, after *deployer.Subject) []batch.Event {
	changed := func(from, to string) []batch.Event {
		return []batch.Event{warning(reasonOwner, fmt.Sprintf("The object belonged to %s, and now belongs to %s.", from, to), from, to)}
	}
	was, is := before.Marks(), after.Marks()
	for _, old := range was {
		i := slices.IndexFunc(is, func(mark plan.Owner) bool { return mark.Type == old.Type })
		stays := slices.ContainsFunc(is, func(mark plan.Owner) bool { return describeOwner(mark) == describeOwner(old) })
		if i >= 0 && !stays {
			return changed(describeOwner(old), describeOwner(is[i]))
		}
	}
	if !before.DeployedByTool() || !after.DeployedByTool() || before.Deployer == after.Deployer ||
		sharesOf(before, before.Deployer).deployed.Leaves().Intersection(sharesOf(after, after.Deployer).deployed).Empty() {
		return nil
	}
	return changed(fmt.Sprintf("%q", before.Deployer), fmt.Sprintf("%q", after.Deployer))
}

func describeOwner(owner plan.Owner) string {
	if owner.Unit != "" {
		return fmt.Sprintf("%q (%s)", owner.Unit, owner.Name)
	}
	return fmt.Sprintf("%q", owner.Name)
}
