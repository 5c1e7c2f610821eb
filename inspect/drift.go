package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/plan"
)

// DriftOptions say what objects are compared with, and what counts. All are optional.
type DriftOptions struct {
	// Manifests, if not nil, say what should be there, and only their objects are looked at. The
	// Selection chooses among them, and gives its namespace to those that name none.
	Manifests []fieldwarden.Manifest
	// EnforceNamespace makes a manifest of another namespace than the Selection's an error.
	EnforceNamespace bool
	// Strict makes a scale and the fields of unknown managers count.
	Strict bool
	// Deployers, Trust and Person are as in [AuditOptions].
	Deployers, Trust, Person []string
}

func (o DriftOptions) hints() deployer.Hints {
	return deployer.Hints{Deployers: o.Deployers, Trust: o.Trust, Person: o.Person}
}

// Drift finds the fields that were added, changed or removed since objects were deployed. It
// only gets and lists. What should be there comes from the options' manifests, else from Helm's
// record or the last-applied annotation, else from managedFields alone.
//
// What the user may not read is named in the report. If only some objects fail, the report
// of the others is returned beside the error.
func (c *Client) Drift(ctx context.Context, selection Selection, options DriftOptions) (*DriftReport, error) {
	s := c.newSurvey(options)
	drifted := []*ObjectDrift{}
	s.visit = func(found *comparison) {
		if found.live == nil || len(found.drift.Fields) > 0 {
			drifted = append(drifted, found.describe())
		}
	}
	if err := s.run(ctx, selection); err != nil {
		return nil, err
	}
	slices.SortFunc(drifted, func(a, b *ObjectDrift) int { return compareRefs(a.Object, b.Object) })
	report := &DriftReport{Objects: s.objects(), Bases: s.bases, Drift: drifted, Skipped: s.skipped, Warnings: s.sortedWarnings()}
	return report, s.problem()
}

// DriftOf is [Client.Drift] for one object, for a caller that already knows its kind, such as
// a controller. It does not discover the server's other kinds, and takes no Manifests. The
// result has no Fields if nothing has drifted. If the object does not exist, the error is NotFound.
func (c *Client) DriftOf(ctx context.Context, object plan.Ref, options DriftOptions) (*ObjectDrift, error) {
	s := c.newSurvey(options)
	var drift *ObjectDrift
	s.visit = func(found *comparison) { drift = found.describe() }
	if err := errors.Join(s.runOne(ctx, object), s.problem()); err != nil {
		return nil, err
	}
	if drift == nil {
		return nil, fmt.Errorf("%s: %w", object, errDeleted)
	}
	return drift, nil
}

var errDeleted = errors.New("it was deleted while it was read")
