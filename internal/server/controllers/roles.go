package controllers

import (
	"context"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

const (
	clusterRolesPrefix = "/rbac.authorization.k8s.io/clusterroles"
	aggregatorName     = "clusterrole-aggregation-controller"
)

// aggregator fills in the rules of aggregated ClusterRoles. Without it, admin, edit and view allow nothing.
type aggregator struct {
	*Manager
	client rbacclient.ClusterRoleInterface
}

func newAggregator(m *Manager) *aggregator {
	return &aggregator{m, rbacclient.NewForConfigOrDie(m.server.ConfigFor(aggregatorName)).ClusterRoles()}
}

func (a *aggregator) observe(before, after *object) {
	if before != nil && before.prefix == clusterRolesPrefix || after != nil && after.prefix == clusterRolesPrefix {
		a.tasks.add("aggregate", &object{prefix: clusterRolesPrefix}, always(a.aggregateAll))
	}
}

func (a *aggregator) aggregateAll(ctx context.Context) error {
	roles, err := builtin.List[*rbacv1.ClusterRole](a.server.Objects)
	errs := []error{err}
	for _, role := range roles {
		if role.AggregationRule != nil {
			errs = append(errs, a.aggregate(ctx, role, roles))
		}
	}
	return errors.Join(errs...)
}

func (a *aggregator) aggregate(ctx context.Context, role *rbacv1.ClusterRole, all []*rbacv1.ClusterRole) error {
	var rules []rbacv1.PolicyRule
	for _, labelSelector := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&labelSelector)
		if err != nil {
			return err
		}
		for _, part := range all {
			if part != role && selector.Matches(labels.Set(part.Labels)) {
				rules = appendNew(rules, part.Rules)
			}
		}
	}
	// Order does not count, or else roles that aggregate each other could change for ever.
	if len(rules) == len(role.Rules) && len(appendNew(rules, role.Rules)) == len(rules) {
		return nil
	}
	wanted := rbacapply.ClusterRole(role.Name).WithResourceVersion(role.ResourceVersion).WithUID(role.UID)
	for _, rule := range rules {
		wanted.WithRules(rbacapply.PolicyRule().WithVerbs(rule.Verbs...).WithAPIGroups(rule.APIGroups...).
			WithResources(rule.Resources...).WithResourceNames(rule.ResourceNames...).WithNonResourceURLs(rule.NonResourceURLs...))
	}
	_, err := a.client.Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: aggregatorName, Force: true})
	return err
}

func appendNew(rules, more []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	for _, rule := range more {
		if !slices.ContainsFunc(rules, func(other rbacv1.PolicyRule) bool { return equality.Semantic.DeepEqual(rule, other) }) {
			rules = append(rules, rule)
		}
	}
	return rules
}
