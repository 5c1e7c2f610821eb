package protect

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Status says what is installed, and whether it acts.
type Status struct {
	Installed bool `json:"installed"`
	// Version is that of the format of the installed settings.
	Version  int      `json:"version,omitempty"`
	Settings Settings `json:"settings,omitzero"`
	// Proven says that a dry run got the answer that the settings call for.
	Proven bool `json:"proven"`
	// Problems say why it is not proven, or how it differs from what [Client.On] would install.
	Problems []string `json:"problems,omitempty"`
	// Unlocks are the records of [Client.Unlock], oldest first. It is empty for a user who may not list them.
	Unlocks []Unlock `json:"unlocks,omitempty"`
	// Replaced is set by [Client.On], to the settings that were installed before.
	Replaced *Settings `json:"-"`
}

// Status reads the installed settings, and proves them with a dry-run create of a namespace.
func (c *Client) Status(ctx context.Context) (Status, error) {
	live, err := c.installed(ctx)
	if err != nil || live.policy == nil {
		return Status{}, err
	}
	status := Status{Installed: true}
	stored, err := parseSettings(live.policy.Annotations[settingsAnnotation])
	if errors.Is(err, errNewer) {
		return status, err
	}
	var wanted installation
	if err == nil {
		status.Version, status.Settings = stored.Version, stored.Settings
		wanted, err = newInstallation(stored.Settings)
	}
	if err != nil {
		status.Problems = []string{err.Error()}
		return status, nil //nolint:nilerr // It is one of the problems that Status reports.
	}
	status.Problems = live.differences(wanted, stored.Revision)
	if err := c.prove(ctx, stored); err != nil {
		status.Problems = append(status.Problems, err.Error())
	} else {
		status.Proven = true
	}
	records, err := c.unlockRecords(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return status, err
	}
	status.Unlocks = unlocksOf(records)
	return status, nil
}

// installed reads the live objects. Those that do not exist are nil.
func (c *Client) installed(ctx context.Context) (live installation, err error) {
	for name, policy := range map[string]**admissionv1.ValidatingAdmissionPolicy{policyName: &live.policy, unlockName: &live.unlockPolicy} {
		if *policy, err = get[admissionv1.ValidatingAdmissionPolicy](ctx, c, "validatingadmissionpolicies", name); err != nil {
			return live, err
		}
	}
	for name, binding := range map[string]**admissionv1.ValidatingAdmissionPolicyBinding{
		policyName: &live.binding, probeBindingName: &live.probeBinding, unlockName: &live.unlockBinding,
	} {
		if *binding, err = get[admissionv1.ValidatingAdmissionPolicyBinding](ctx, c, "validatingadmissionpolicybindings", name); err != nil {
			return live, err
		}
	}
	return live, nil
}

// differences compares the live objects, which were generated with the given revision, with the wanted ones.
func (i installation) differences(wanted installation, revision string) (problems []string) {
	compare := func(kind, name string, exists bool, same func() bool) {
		if !exists {
			problems = append(problems, fmt.Sprintf("the %s %q is missing: protect on restores it", kind, name))
		} else if !same() {
			problems = append(problems, fmt.Sprintf("the %s %q has been edited: protect on restores it", kind, name))
		}
	}
	policy := func(live, wanted *admissionv1.ValidatingAdmissionPolicy) {
		compare(wanted.Kind, wanted.Name, live != nil, func() bool { return equality.Semantic.DeepEqual(live.Spec, wanted.Spec) })
	}
	binding := func(live, wanted *admissionv1.ValidatingAdmissionPolicyBinding) {
		compare(wanted.Kind, wanted.Name, live != nil, func() bool { return equality.Semantic.DeepEqual(live.Spec, wanted.Spec) })
	}
	if revision == wanted.stored.Revision {
		policy(i.policy, wanted.policy)
		policy(i.unlockPolicy, wanted.unlockPolicy)
	} else {
		problems = append(problems, "another version of fieldwarden generated the rules: protect on replaces them with this one's")
	}
	binding(i.binding, wanted.binding)
	binding(i.unlockBinding, wanted.unlockBinding)
	return problems
}
