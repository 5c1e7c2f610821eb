package auth

import (
	"context"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Review implements [builtin.Reviewer].
func (u *Users) Review(ctx context.Context, review runtime.Object) (err error) {
	caller, _ := request.UserFrom(ctx)
	switch r := review.(type) {
	case *authenticationv1.SelfSubjectReview:
		r.Status.UserInfo = describeUser(caller)
	case *authenticationv1.TokenReview:
		r.Status, err = u.reviewToken(ctx, r.Spec)
	case *authorizationv1.SelfSubjectRulesReview:
		var answer authorizationv1.SelfSubjectRulesReview // a real server does not repeat this question
		answer.Status, err = u.reviewRules(caller, r.Spec.Namespace)
		*r = answer
	case *authorizationv1.SelfSubjectAccessReview:
		r.Status, err = u.reviewAccess(ctx, "SelfSubjectAccessReview", authorizationv1.SubjectAccessReviewSpec{
			User: caller.GetName(), Groups: caller.GetGroups(),
			ResourceAttributes: r.Spec.ResourceAttributes, NonResourceAttributes: r.Spec.NonResourceAttributes,
		})
	case *authorizationv1.SubjectAccessReview:
		r.Status, err = u.reviewAccess(ctx, "SubjectAccessReview", r.Spec)
	case *authorizationv1.LocalSubjectAccessReview:
		if about := r.Spec.ResourceAttributes; about == nil || about.Namespace != request.NamespaceValue(ctx) {
			return invalidReview("LocalSubjectAccessReview", "resourceAttributes.namespace", "must match metadata.namespace")
		}
		r.Status, err = u.reviewAccess(ctx, "LocalSubjectAccessReview", r.Spec)
	default:
		err = fmt.Errorf("%T is not a review", review)
	}
	return err
}

func invalidReview(kind, specField, why string) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: authorizationv1.GroupName, Kind: kind}, "",
		field.ErrorList{field.Invalid(field.NewPath("spec", specField), field.OmitValueType{}, why)})
}

func describeUser(who user.Info) authenticationv1.UserInfo {
	info := authenticationv1.UserInfo{
		Username: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: map[string]authenticationv1.ExtraValue{},
	}
	for key, values := range who.GetExtra() {
		info.Extra[key] = values
	}
	return info
}

func (u *Users) reviewAccess(
	ctx context.Context, kind string, spec authorizationv1.SubjectAccessReviewSpec,
) (status authorizationv1.SubjectAccessReviewStatus, err error) {
	asked := authorizer.AttributesRecord{User: &user.DefaultInfo{Name: spec.User, Groups: spec.Groups}}
	switch resource, other := spec.ResourceAttributes, spec.NonResourceAttributes; {
	case (resource == nil) == (other == nil):
		return status, invalidReview(kind, "resourceAttributes", "exactly one of nonResourceAttributes or resourceAttributes must be specified")
	case spec.User == "" && len(spec.Groups) == 0:
		return status, invalidReview(kind, "user", "at least one of user or group must be specified")
	case resource != nil:
		asked.ResourceRequest, asked.Verb, asked.Namespace, asked.Name = true, resource.Verb, resource.Namespace, resource.Name
		asked.APIGroup, asked.Resource, asked.Subresource = resource.Group, resource.Resource, resource.Subresource
	default:
		asked.Verb, asked.Path = other.Verb, other.Path
	}
	decision, reason, err := u.Authorize(ctx, asked)
	return authorizationv1.SubjectAccessReviewStatus{Allowed: decision == authorizer.DecisionAllow, Reason: reason}, err
}

func (u *Users) reviewRules(caller user.Info, namespace string) (status authorizationv1.SubjectRulesReviewStatus, err error) {
	if namespace == "" {
		return status, apierrors.NewBadRequest("no namespace on request")
	}
	rules, unresolved := u.rules(caller, namespace)
	if u.options.AllowAll {
		rules = everyRight
	}
	if unresolved != nil {
		status.EvaluationError = unresolved.Error()
	}
	for _, rule := range rules {
		if len(rule.Resources) > 0 {
			status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
		if len(rule.NonResourceURLs) > 0 {
			status.NonResourceRules = append(status.NonResourceRules,
				authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
		}
	}
	return status, nil
}

func (u *Users) reviewToken(ctx context.Context, spec authenticationv1.TokenReviewSpec) (status authenticationv1.TokenReviewStatus, _ error) {
	if spec.Token == "" {
		return status, apierrors.NewBadRequest("token is required for TokenReview in authentication")
	}
	audiences := spec.Audiences
	if len(audiences) == 0 {
		audiences = u.accounts.audiences
	}
	answer, ok, refusal := u.tokens.AuthenticateToken(authenticator.WithAudiences(ctx, audiences), spec.Token)
	switch {
	case refusal != nil:
		status.Error = fmt.Sprintf("[invalid bearer token, %v]", refusal)
	case !ok:
		status.Error = "invalid bearer token"
	default:
		status.Authenticated, status.Audiences, status.User = true, answer.Audiences, describeUser(answer.User)
		status.User.Groups = slices.Concat(status.User.Groups, []string{user.AllAuthenticated})
	}
	return status, nil
}
