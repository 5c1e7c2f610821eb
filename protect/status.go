package protect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// MissingNamespaces are those of the settings that do not exist. They are protected once they do.
	MissingNamespaces []string `json:"missingNamespaces,omitempty"`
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
	status.MissingNamespaces = c.missingNamespaces(ctx, stored.Settings)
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
	const policies, bindings = "validatingadmissionpolicies", "validatingadmissionpolicybindings"
	type (
		policy  = admissionv1.ValidatingAdmissionPolicy
		binding = admissionv1.ValidatingAdmissionPolicyBinding
	)
	if live.policy, err = get[policy](ctx, c, policies, policyName); err != nil {
		return live, err
	}
	var errs [4]error
	live.binding, errs[0] = get[binding](ctx, c, bindings, policyName)
	live.probeBinding, errs[1] = get[binding](ctx, c, bindings, probeBindingName)
	live.unlockPolicy, errs[2] = get[policy](ctx, c, policies, unlockName)
	live.unlockBinding, errs[3] = get[binding](ctx, c, bindings, unlockName)
	return live, cmp.Or(errs[:]...)
}

// missingNamespaces returns the protected namespaces that are known not to exist.
func (c *Client) missingNamespaces(ctx context.Context, settings Settings) (missing []string) {
	for _, name := range settings.Namespaces {
		_, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			missing = append(missing, name)
		}
	}
	return missing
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
