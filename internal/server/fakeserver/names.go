package fakeserver

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// establish fills in a CRD's status, and reports whether its names are free to be served.
func (c *crdController) establish(crd *apiextensionsv1.CustomResourceDefinition) bool {
	set := func(kind apiextensionsv1.CustomResourceDefinitionConditionType, status apiextensionsv1.ConditionStatus, reason, message string) {
		apihelpers.SetCRDCondition(crd, apiextensionsv1.CustomResourceDefinitionCondition{Type: kind, Status: status, Reason: reason, Message: message})
	}
	if reason, name := c.nameConflict(crd); reason != "" {
		set(apiextensionsv1.NamesAccepted, apiextensionsv1.ConditionFalse, reason, fmt.Sprintf("%q is already in use", name))
		if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			set(apiextensionsv1.Established, apiextensionsv1.ConditionFalse, "NotAccepted", "not all names are accepted")
		}
		return false
	}
	crd.Status.AcceptedNames = crd.Spec.Names
	set(apiextensionsv1.NamesAccepted, apiextensionsv1.ConditionTrue, "NoConflicts", "no conflicts found")
	set(apiextensionsv1.Established, apiextensionsv1.ConditionTrue, "InitialNamesAccepted", "the initial names have been accepted")
	return true
}

// nameConflict returns a name that another CRD of the group has, and upstream's word for the clash.
func (c *crdController) nameConflict(crd *apiextensionsv1.CustomResourceDefinition) (reason, name string) {
	var kinds, resources []string
	for _, other := range c.known {
		if names := other.crd.Spec.Names; other.stored && other.crd.Name != crd.Name && other.crd.Spec.Group == crd.Spec.Group {
			kinds = append(kinds, names.Kind, names.ListKind)
			resources = slices.Concat(resources, []string{names.Plural, names.Singular}, names.ShortNames)
		}
	}
	names := crd.Spec.Names
	for _, check := range []struct {
		reason        string
		wanted, taken []string
	}{
		{"ListKindConflict", []string{names.ListKind}, kinds},
		{"KindConflict", []string{names.Kind}, kinds},
		{"ShortNamesConflict", names.ShortNames, resources},
		{"SingularConflict", []string{names.Singular}, resources},
		{"PluralConflict", []string{names.Plural}, resources},
	} {
		if i := slices.IndexFunc(check.wanted, func(n string) bool { return slices.Contains(check.taken, n) }); i >= 0 {
			return check.reason, check.wanted[i]
		}
	}
	return "", ""
}
