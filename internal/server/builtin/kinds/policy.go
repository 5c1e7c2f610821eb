package kinds

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/cel/environment"
)

var admissionPolicy = Rules{
	Generation:           contentChanged,
	NeedsResourceVersion: true,
	StatusIgnores:        allMetadata,
	Default: edit(func(p *admissionv1.ValidatingAdmissionPolicy) {
		fill(&p.Spec.FailurePolicy, new(admissionv1.Fail))
		defaultMatchResources(p.Spec.MatchConstraints)
	}),
	Validate: validate(func(r *report, p *admissionv1.ValidatingAdmissionPolicy) {
		if constraints := specPath.Child("matchConstraints"); r.require(constraints, p.Spec.MatchConstraints != nil) {
			r.require(constraints.Child("resourceRules"), len(p.Spec.MatchConstraints.ResourceRules) > 0)
		}
		if len(p.Spec.Validations) == 0 && len(p.Spec.AuditAnnotations) == 0 {
			r.require(specPath.Child("validations"), false)
			r.require(specPath.Child("auditAnnotations"), false)
		}
		r.policyExpressions(&p.Spec)
	}),
}

var admissionPolicyBinding = Rules{
	Generation:           contentChanged,
	NeedsResourceVersion: true,
	Default:              edit(func(b *admissionv1.ValidatingAdmissionPolicyBinding) { defaultMatchResources(b.Spec.MatchResources) }),
	Validate: validate(func(r *report, b *admissionv1.ValidatingAdmissionPolicyBinding) {
		r.require(specPath.Child("policyName"), b.Spec.PolicyName != "")
		if ref := b.Spec.ParamRef; ref != nil {
			r.require(specPath.Child("paramRef", "parameterNotFoundAction"), ref.ParameterNotFoundAction != nil)
		}
		actions, path := b.Spec.ValidationActions, specPath.Child("validationActions")
		r.require(path, len(actions) > 0)
		for i, action := range actions {
			oneOf(r, path.Index(i), action, admissionv1.Audit, admissionv1.Deny, admissionv1.Warn)
		}
		if slices.Contains(actions, admissionv1.Deny) && slices.Contains(actions, admissionv1.Warn) {
			r.invalid(path, actions, "must not contain both Deny and Warn")
		}
	}),
}

func defaultMatchResources(match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	defaultWebhookMatch(&match.MatchPolicy, &match.NamespaceSelector, &match.ObjectSelector, nil)
	for _, rules := range [][]admissionv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for i := range rules {
			fill(&rules[i].Scope, new(admissionv1.AllScopes))
		}
	}
}

// policyExpressions reports the CEL that does not compile.
func (r *report) policyExpressions(spec *admissionv1.ValidatingAdmissionPolicySpec) {
	compiler, err := cel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	if err != nil {
		r.add(field.InternalError(specPath, err))
		return
	}
	declared := cel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	check := func(path *field.Path, result cel.CompilationResult) {
		if result.Error != nil {
			r.invalid(path, result.ExpressionAccessor.GetExpression(), result.Error.Detail)
		}
	}
	compile := func(path *field.Path, expression cel.ExpressionAccessor) {
		if r.require(path, expression.GetExpression() != "") {
			check(path, compiler.CompileCELExpression(expression, declared, environment.NewExpressions))
		}
	}
	for i := range spec.MatchConditions {
		compile(specPath.Child("matchConditions").Index(i).Child("expression"), (*matchconditions.MatchCondition)(&spec.MatchConditions[i]))
	}
	for i, v := range spec.Variables {
		variable := &validating.Variable{Name: v.Name, Expression: v.Expression}
		check(specPath.Child("variables").Index(i).Child("expression"),
			compiler.CompileAndStoreVariable(variable, declared, environment.NewExpressions))
	}
	for i, v := range spec.Validations {
		path := specPath.Child("validations").Index(i)
		compile(path.Child("expression"), &validating.ValidationCondition{Expression: v.Expression})
		if v.MessageExpression != "" {
			message := &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
			withoutAuthorizer := cel.OptionalVariableDeclarations{HasParams: declared.HasParams}
			check(path.Child("messageExpression"), compiler.CompileCELExpression(message, withoutAuthorizer, environment.NewExpressions))
		}
	}
	for i, a := range spec.AuditAnnotations {
		compile(specPath.Child("auditAnnotations").Index(i).Child("valueExpression"),
			&validating.AuditAnnotationCondition{Key: a.Key, ValueExpression: a.ValueExpression})
	}
}
