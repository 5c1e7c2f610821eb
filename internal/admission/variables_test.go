package admission

import (
	"strings"
	"testing"
)

func TestNoExpressionReadsAVariableInTheWayThatCanCrashTheServer(t *testing.T) {
	spec := Policy(Options{Trust: []string{"trusted"}, Bindings: []Binding{{Manager: "m", Users: []string{"u"}}}})
	expressions := []string{spec.Validations[0].Expression, spec.Validations[0].MessageExpression}
	for _, variable := range spec.Variables {
		expressions = append(expressions, variable.Expression)
	}
	for _, expression := range expressions {
		if strings.Contains(expression, "variables.") {
			t.Errorf("it does not use %s:\n%s", variablesPrefix, expression)
		}
	}
}
