// Package admission writes the guard as a ValidatingAdmissionPolicy. The CEL is generated
// from the tables in the packages tools and ownership. The package is pure.
//
//	admission.go  the policy, and which requests it looks at
//	rules.go      the CEL
//	shortcuts.go  the CEL that lets common requests skip the rules
//	unlock.go     a second, small policy, which guards the records of "protect unlock"
//	tables.go     the parts of it that come from the tables and the settings
//	bindings.go   the parts that come from --bind
//	compare.go    the parts that compare two values, since CEL has no recursion
package admission

import (
	"regexp"
	"slices"
	"strings"
	"text/template"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Names that have a meaning in the policy.
const (
	// ProbeManager makes the policy refuse a dry-run create, with [ProbeAnswer] and its revision.
	ProbeManager = "fieldwarden-probe"
	// ProbeAnswer starts the message that a probe gets.
	ProbeAnswer = "answers the probe with revision "
	// controllerUser is the user that fieldwarden-controller runs as.
	controllerUser = "system:serviceaccount:fieldwarden-system:fieldwarden-controller"
)

// Options are the settings that the policy depends on.
type Options struct {
	Bindings []Binding
	Trust    []string
	// NamespacedOnly leaves out cluster-scoped objects, apart from namespaces.
	NamespacedOnly bool
	// Revision is what the policy answers a probe with.
	Revision string
	// NoShortcuts sends every write to a marked object through the rules. Tests compare the answers.
	NoShortcuts bool
}

// Policy returns the policy's spec, with every field that the server would otherwise default.
func Policy(options Options) admissionv1.ValidatingAdmissionPolicySpec {
	render := renderer(tables{options, variablesPrefix})
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		// With Ignore, a request that is too costly to judge would pass.
		FailurePolicy:    new(admissionv1.Fail),
		MatchConstraints: requests(options),
		MatchConditions:  []admissionv1.MatchCondition{{Name: "needs-judging", Expression: renderer(tables{Options: options})(needsJudging)}},
		Validations: []admissionv1.Validation{{
			Expression:        render("variables.refusal == '' || variables.overrides"),
			MessageExpression: render("string(variables.refusal)"),
			Message:           "the object belongs to another manager: see fieldwarden blame, or get credentials from fieldwarden protect unlock",
			Reason:            new(metav1.StatusReasonForbidden),
		}},
	}
	spec.Variables = renderAll(variables, render)
	return spec
}

// maxExpression is the most characters that the server accepts in an expression.
const maxExpression = 100_000

// Fits reports whether the server accepts the length of a policy's expressions.
func Fits(spec admissionv1.ValidatingAdmissionPolicySpec) bool {
	return !slices.ContainsFunc(spec.Variables, func(v admissionv1.Variable) bool { return len(v.Expression) > maxExpression }) &&
		!slices.ContainsFunc(spec.MatchConditions, func(c admissionv1.MatchCondition) bool { return len(c.Expression) > maxExpression })
}

func renderAll(templates []admissionv1.Variable, render func(string) string) (rendered []admissionv1.Variable) {
	for _, variable := range templates {
		rendered = append(rendered, admissionv1.Variable{Name: variable.Name, Expression: render(variable.Expression)})
	}
	return rendered
}

func requests(options Options) *admissionv1.MatchResources {
	operations := []admissionv1.OperationType{admissionv1.Update}
	if len(options.Bindings) > 0 {
		operations = append(operations, admissionv1.Create, admissionv1.Delete)
	}
	scope := admissionv1.AllScopes
	if options.NamespacedOnly {
		scope = admissionv1.NamespacedScope
	}
	all := []admissionv1.OperationType{admissionv1.OperationAll}
	return &admissionv1.MatchResources{
		MatchPolicy: new(admissionv1.Equivalent), NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		ResourceRules: []admissionv1.NamedRuleWithOperations{
			// On built-in kinds, a write to status can change annotations. Scale is left out, and so passes.
			rule(operations, scope, "*", "*", "*/status"),
			// The probe is a create of a namespace.
			rule(all, admissionv1.ClusterScope, "", "namespaces", "namespaces/status", "namespaces/finalize"),
		},
		// These are written all the time, and leader election must never wait for us.
		ExcludeResourceRules: []admissionv1.NamedRuleWithOperations{
			rule(all, admissionv1.AllScopes, "coordination.k8s.io", "leases"),
			rule(all, admissionv1.AllScopes, "", "events"),
			rule(all, admissionv1.AllScopes, "events.k8s.io", "events"),
		},
	}
}

func rule(
	operations []admissionv1.OperationType, scope admissionv1.ScopeType, group string, resources ...string,
) admissionv1.NamedRuleWithOperations {
	return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: operations,
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: resources, Scope: &scope},
	}}
}

var (
	comments    = regexp.MustCompile(`(?m)^\s*//.*\n`)
	indentation = regexp.MustCompile(`\n\t+`)
)

// variablesPrefix is how the CEL reads a variable. Without dyn, each evaluation looks the variable's type up
// in a map that some servers share between all policies, and write to with no lock whenever they compile one.
// That can crash kube-apiserver (kubernetes/kubernetes#135757).
const variablesPrefix = "dyn(variables)."

// renderer returns a function that fills in one of the package's templates.
func renderer(data tables) func(string) string {
	functions := template.FuncMap{
		"text": text, "list": list, "matches": matches, "sameBut": sameBut, "sameButAt": sameButAt, "includes": includes,
		"sameValues": sameValues,
	}
	return func(source string) string {
		source = indentation.ReplaceAllString(comments.ReplaceAllString(source, ""), "\n")
		source = strings.ReplaceAll(source, "variables.", variablesPrefix)
		var expression strings.Builder
		parsed := template.Must(template.New("").Funcs(functions).Parse(strings.TrimSpace(source)))
		if err := parsed.Execute(&expression, data); err != nil {
			panic(err) // One of our own templates is wrong. Settings are data, and cannot cause this.
		}
		return expression.String()
	}
}
