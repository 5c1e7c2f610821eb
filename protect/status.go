package protect

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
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
	policies := admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")
	bindings := admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings")
	if live.policy, err = get[admissionv1.ValidatingAdmissionPolicy](ctx, c, policies, policyName); err != nil {
		return live, err
	}
	if live.binding, err = get[admissionv1.ValidatingAdmissionPolicyBinding](ctx, c, bindings, policyName); err != nil {
		return live, err
	}
	live.probeBinding, err = get[admissionv1.ValidatingAdmissionPolicyBinding](ctx, c, bindings, probeBindingName)
	return live, err
}

func (i installation) objects() (objects []runtime.Object) {
	if i.policy != nil {
		objects = append(objects, i.policy)
	}
	for _, binding := range []*admissionv1.ValidatingAdmissionPolicyBinding{i.binding, i.probeBinding} {
		if binding != nil {
			objects = append(objects, binding)
		}
	}
	return objects
}

// differences compares the live objects, which were generated with the given revision, with the wanted ones.
func (i installation) differences(wanted installation, revision string) (problems []string) {
	switch {
	case revision != wanted.stored.Revision:
		problems = append(problems, "another version of fieldwarden generated the rules: protect on replaces them with this one's")
	case !equality.Semantic.DeepEqual(i.policy.Spec, wanted.policy.Spec):
		problems = append(problems, fmt.Sprintf("the ValidatingAdmissionPolicy %q has been edited: protect on restores it", policyName))
	}
	switch {
	case i.binding == nil:
		problems = append(problems, fmt.Sprintf("the ValidatingAdmissionPolicyBinding %q is missing: protect on restores it", policyName))
	case !equality.Semantic.DeepEqual(i.binding.Spec, wanted.binding.Spec):
		problems = append(problems, fmt.Sprintf("the ValidatingAdmissionPolicyBinding %q has been edited: protect on restores it", policyName))
	}
	return problems
}
