package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/judge"
	"github.com/fieldwarden/fieldwarden/plan"
)

// judges hands the steps of Drift and Audit to fieldwarden-controller.
type judges = judge.Source

type objectJudge struct{ client *Client }

func newJudge(c *cluster.Cluster) judge.Judge { return objectJudge{&Client{cluster: c}} }

func (j objectJudge) survey(hints deployer.Hints) *survey {
	return j.client.newSurvey(DriftOptions{Deployers: hints.Deployers, Trust: hints.Trust, Person: hints.Person})
}

func (j objectJudge) Intact(ctx context.Context, key cluster.Key, subject *deployer.Subject) bool {
	_, intact := j.survey(deployer.Hints{}).screen(ctx, key, subject)
	return intact
}

func (j objectJudge) Compare(ctx context.Context, key cluster.Key, raw cluster.Raw, hints deployer.Hints) (judge.Comparison, error) {
	s, result := j.survey(hints), judge.Comparison{}
	s.visit = func(found *comparison) {
		result = judge.Comparison{Key: found.key, Live: found.live, Wanted: found.wanted, FromHelm: found.basis == FromHelm}
	}
	s.compareRaw(ctx, candidate{key: key, named: true}, raw)
	return result, errors.Join(s.fatal, s.problem())
}

func (j objectJudge) Errors(ctx context.Context, catalog *cluster.Catalog, key cluster.Key, found *deployer.Subject) []judge.Finding {
	known := j.client.factsOf(ctx, catalog, key.Resource.GroupVersionKind)
	severe := slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.severity != SeverityError })
	var findings []judge.Finding
	for _, full := range new(tally).runRules(severe, &subject{Subject: found, facts: known}, plan.Source{}) {
		finding := judge.Finding{Rule: full.Rule, Message: full.Message, Fix: full.Fix}
		for _, manager := range full.Managers {
			finding.Managers = append(finding.Managers, manager.Name)
		}
		findings = append(findings, finding)
	}
	return findings
}
