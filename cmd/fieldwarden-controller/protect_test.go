package main

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/protect"
)

// The edits are made before the policy is on, as they are in an emergency or under the mode warn.
func TestItRevertsUnderProtect(t *testing.T) {
	s := newSite(t)
	policy := lab.Must(protect.New(s.Config()))(t)
	const clientSide = "kubectl-client-side-apply"
	for name, bindings := range map[string][]protect.Binding{
		"unbound": nil,
		"bound":   {{Manager: flux, Users: []string{"flux"}}, {Manager: clientSide, Users: []string{"pipeline"}}},
	} {
		s := siteOn(lab.New(t))
		s.allowWrites()
		s.start()
		added := s.deploy("added")
		const manifest = `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"region": "eu", "tier": "gold"},
			"metadata": {"name": "changed", "annotations": {"fieldwarden.io/owner": "` + clientSide + `"}}}`
		lab.Must(s.Server.TryKubectl(manifest, "apply", "-n", s.Namespace, "-f", "-"))(t)
		changed := s.Parse(manifest)
		s.Patch(person, added, `{data: {debug: "on"}}`)
		s.Patch(person, changed, `{data: {tier: lead, region: null, debug: "on"}}`)

		lab.Must(policy.On(t.Context(), protect.Settings{Mode: protect.Deny, Bindings: bindings, Namespaces: []string{s.Namespace}}))(t)
		for _, object := range []*lab.Object{added, changed} {
			s.Eventually(name+": the policy refuses an edit", func() bool {
				_, err := s.Resource(object).Patch(t.Context(), object.GetName(), types.MergePatchType, []byte(`{"data":{"more":"1"}}`),
					metav1.PatchOptions{FieldManager: person, DryRun: []string{metav1.DryRunAll}})
				return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
			})
		}
		s.label(`{fieldwarden.io/drift: revert}`)
		s.awaitValue(added, "debug", "")
		s.awaitValue(changed, "debug", "")
		s.awaitValue(changed, "tier", "gold")
		s.awaitValue(changed, "region", "eu")
		for _, object := range []*lab.Object{added, changed} {
			s.Eventually(name+": only the deployer has an entry", func() bool { return len(s.Get(object).GetManagedFields()) == 1 })
		}
		s.wantEvents(0, "RevertFailed")
		lab.Must(policy.Off(t.Context()))(t)
	}
}
