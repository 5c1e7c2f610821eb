package inspect

import (
	"context"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A comparison is one object beside what was deployed.
type comparison struct {
	candidate
	// live is nil if the object of a manifest does not exist.
	live   *ownership.Object
	basis  Basis
	wanted *planner.Wanted
	drift  planner.Drift
}

func (s *survey) compareRaw(ctx context.Context, c candidate, raw cluster.Raw) {
	live, err := raw.Object(c.key.Resource)
	found := &comparison{candidate: c, live: live}
	if err == nil {
		err = s.compare(ctx, found)
	}
	if err != nil {
		s.fail(ctx, c.key.Ref(), c.source, err)
	} else if found.live != nil {
		s.report(found)
	}
}

// compare finds the best basis for an object, and its drift.
func (s *survey) compare(ctx context.Context, c *comparison) (err error) {
	subject := deployer.Find(c.live, s.options.hints())
	if c.manifest != nil && isEncrypted(c.manifest) {
		s.warn("%s: its manifest is encrypted or masked, so it was not used", c.key.Ref())
		c.manifest = nil
	}
	record, basis := s.record(ctx, c, subject)
	switch {
	case c.manifest != nil:
		c.basis = FromManifest
		if c.wanted, err = s.wanted(ctx, c.key.Resource, c.manifest); err != nil {
			return err
		}
		c.wanted.File = true
		if record != nil && record["apiVersion"] == c.manifest["apiVersion"] {
			c.wanted.Record, _, _ = planner.Normalize(record, true) // One that is not valid says nothing.
		}
	case record != nil:
		if subject, err = s.compareWithRecord(ctx, c, subject, record, basis); err != nil || c.live == nil {
			return err
		}
	}
	c.drift = planner.FindDrift(subject, planner.DriftRules{Wanted: c.wanted, Strict: s.options.Strict}, time.Now())
	if c.wanted == nil {
		c.basis = FromManagedFields
	}
	if c.wanted == nil && c.drift.Deployer == "" {
		c.basis = NotDeployed
	}
	if c.drift.HoldErr != nil {
		s.warn("%s: %v", c.key.Ref(), c.drift.HoldErr)
	}
	if c.drift.Unfinished {
		s.warn("%s: a revert of it was interrupted; run revert again to finish it", c.key.Ref())
	}
	return nil
}

// record returns the deployer's own copy of an object's manifest, or nil.
func (s *survey) record(ctx context.Context, c *comparison, subject *deployer.Subject) (tree.Map, Basis) {
	id, byHelm := releaseOf(subject)
	if !byHelm {
		return planner.LastApplied(subject), FromLastApplied
	}
	c.release = id
	found := s.releases.get(ctx, id)
	if found.gap != "" && c.manifest == nil {
		s.warn("%s, so those Helm objects were checked with managedFields alone; give the manifests with -f", found.gap)
	}
	return found.manifest(c.key.Ref()), FromHelm
}

// compareWithRecord makes a record the basis. It reads the object again if the record is of
// another API version, where fields may have other names.
func (s *survey) compareWithRecord(
	ctx context.Context, c *comparison, subject *deployer.Subject, record tree.Map, basis Basis,
) (*deployer.Subject, error) {
	if kind := ownership.RefOf(record).GroupVersionKind(); kind != c.key.Resource.GroupVersionKind {
		resource, err := s.cluster.Resource(ctx, kind)
		if cluster.IsUnknownKind(err) || kind.GroupKind() != c.key.Resource.GroupKind() {
			s.warn("%s: it was deployed as %s, which is no longer served, so only managedFields was used", c.key.Ref(), kind.GroupVersion())
			return subject, nil
		} else if err != nil {
			return nil, err
		}
		c.key.Resource, c.live = resource, nil
		raw, err := s.cluster.Get(ctx, c.key)
		if raw == nil || err != nil {
			return nil, err
		}
		if c.live, err = raw.Object(resource); err != nil {
			return nil, err
		}
		subject = deployer.Find(c.live, s.options.hints())
	}
	wanted, err := s.wanted(ctx, c.key.Resource, record)
	c.wanted, c.basis = wanted, basis
	return subject, err
}
