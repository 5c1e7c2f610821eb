package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Judge gives fieldwarden-controller the steps of Drift and Audit, for objects that it has read
// itself. Its types are internal to this module. Other programs use [Client.DriftOf].
type Judge struct{ Cluster *cluster.Cluster }

func (j Judge) survey(hints deployer.Hints) *survey {
	return (&Client{cluster: j.Cluster}).newSurvey(DriftOptions{Deployers: hints.Deployers, Trust: hints.Trust, Person: hints.Person})
}

// Intact reports whether an object's metadata proves that it has not drifted.
func (j Judge) Intact(ctx context.Context, key cluster.Key, subject *deployer.Subject) bool {
	_, intact := j.survey(deployer.Hints{}).screen(ctx, key, subject)
	return intact
}

// A Judged is an object beside the deployer's own copy of its manifest.
type Judged struct {
	// Key names the object in the API version of the copy.
	Key cluster.Key
	// Live is nil if the object has been deleted.
	Live *ownership.Object
	// Wanted is nil if there is no copy.
	Wanted *planner.Wanted
	Basis  Basis
}

// Compare finds what a whole object was deployed from.
func (j Judge) Compare(ctx context.Context, key cluster.Key, raw cluster.Raw, hints deployer.Hints) (Judged, error) {
	s, judged := j.survey(hints), Judged{}
	s.visit = func(found *comparison) { judged = Judged{found.key, found.live, found.wanted, found.basis} }
	s.compareRaw(ctx, candidate{key: key, named: true}, raw)
	return judged, errors.Join(s.fatal, s.problem())
}

// Errors returns the audit's findings of [SeverityError]. It needs only an object's metadata.
func (j Judge) Errors(ctx context.Context, catalog *cluster.Catalog, key cluster.Key, found *deployer.Subject) []Finding {
	known := (&Client{cluster: j.Cluster}).factsOf(ctx, catalog, key.Resource.GroupVersionKind)
	severe := slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.severity != SeverityError })
	return new(tally).runRules(severe, &subject{Subject: found, facts: known}, plan.Source{})
}
