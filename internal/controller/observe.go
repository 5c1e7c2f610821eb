package controller

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/planner"
)

// observe takes in an object's metadata. The calls for one kind do not overlap.
func (c *controller) observe(ctx context.Context, resource cluster.Resource, meta *metav1.ObjectMeta, seen sighting) {
	if resource.GroupKind() == kinds.Namespace {
		c.store.setNamespace(meta.Name, meta.Labels)
	}
	key := cluster.Key{Resource: resource, Namespace: meta.Namespace, Name: meta.Name}
	last, keep := c.store.previous(key)
	if last != nil && last.UID != string(meta.UID) {
		last = nil
	}
	if !keep || last != nil && last.ResourceVersion == meta.ResourceVersion {
		return
	}
	next := &record{snapshot: snapshotOf(meta)}
	next.ownersSince = next.Version
	switch {
	case last != nil && last.sameOwners(next.snapshot) && (!seen.afterGap || last.witness == nil):
		same := *last
		same.snapshot = next.snapshot
		if seen.afterGap {
			same.ownersSince = next.Version
		}
		// A second edit within a second changes no entry, and not every kind has a generation.
		c.store.put(key, &same, nil, next.generation != 0 && next.generation == last.generation)
	case next.terminating, last == nil && next.plain(resource.GroupVersion().String(), c.policy.people):
		c.store.put(key, next, nil, false)
	default:
		news, err := c.assess(ctx, key, meta, last, next, seen)
		if err != nil {
			c.Log.Error(err, "An object's owners cannot be read", "object", key.Ref().String())
		}
		c.store.put(key, next, news, false)
	}
}

// assess fills a new record in, and returns what is to be told of the step from the last one, which may be nil.
func (c *controller) assess(
	ctx context.Context, key cluster.Key, meta *metav1.ObjectMeta, last, next *record, seen sighting,
) (news []batch.Event, err error) {
	object, err := next.objectWith(key, meta)
	if err != nil {
		return nil, err
	}
	terms, now := c.policy.of(object, false), time.Now()
	subject := deployer.Find(object, terms.hints)
	if !subject.Operated {
		next.deployer = subject.Deployer
	}
	if last != nil {
		earlier, err := last.object(key)
		if err != nil {
			return nil, err
		}
		// A snapshot lacks the last-applied annotation, which may have decided who the deployer was.
		hints := terms.hints
		if last.deployer != "" {
			hints.Deployers = []string{last.deployer}
		}
		before := deployer.Find(earlier, hints)
		next.witness = last.witness.after(state{before, last.snapshot}, state{subject, next.snapshot}, seen)
		next.takings, news = takingsAfter(last.takings, earlier, object, now)
		news = append(news, ownerChange(before, subject)...)
	}
	drift := planner.FindDrift(subject, planner.DriftRules{MetadataOnly: true}, now)
	next.suspect = len(terms.drifted(drift, object, nil)) > 0 || drift.Unfinished ||
		!subject.Operated && !next.witness.orEmpty().vanished.Empty() ||
		planner.LastApplied(subject) != nil && !c.judge.Intact(ctx, key, subject)
	for _, finding := range c.judge.Errors(ctx, c.catalog.Load(), key, subject) {
		next.wedges = append(next.wedges, wedged(finding))
	}
	return news, nil
}
