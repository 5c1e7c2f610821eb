package ready

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A criterion is what "kubectl wait --for" takes. It has either a condition or a path.
type criterion struct {
	condition string
	path      *jsonpath.JSONPath
	// inStatus says that the path may lead into the status, and so to an outdated value.
	inStatus bool
	// value is empty if the path may have any.
	value string
}

var (
	conditionForm = regexp.MustCompile(`^(?i:condition)=([^=\s]+)(?:=([^=]+))?$`)
	// The path is in braces, or bare. It may keep the quotes that it needs in a shell.
	jsonPathForm = regexp.MustCompile(`^(?i:jsonpath)=['"]?(?:\{([^{}]+)\}|((?:\[[^\]]*\]|[^{}='"\[])+))['"]?(?:=(.+))?$`)
)

// CheckCriterion returns what is wrong with a value for [Target].Criterion.
func CheckCriterion(text string) error {
	_, err := parseCriterion(text)
	return err
}

// parseCriterion is called for each use, because a JSONPath is not safe for concurrent use.
func parseCriterion(text string) (criterion, error) {
	if match := conditionForm.FindStringSubmatch(text); match != nil {
		return criterion{condition: match[1], value: cmp.Or(match[2], "True")}, nil
	}
	match := jsonPathForm.FindStringSubmatch(text)
	if match == nil {
		return criterion{}, errors.New("must be condition=TYPE, condition=TYPE=STATUS, jsonpath={PATH} or jsonpath={PATH}=VALUE")
	}
	path := "." + strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(match[1]+match[2]), "$"), ".")
	c := criterion{
		path:     jsonpath.New("ready").AllowMissingKeys(true),
		inStatus: !strings.HasPrefix(path, ".metadata.") && !strings.HasPrefix(path, ".spec."),
		value:    strings.Trim(match[3], `'"`),
	}
	if strings.HasPrefix(c.value, "=") || c.value == "" && match[3] != "" {
		return criterion{}, errors.New("needs one equals sign and a value after the path")
	}
	if err := c.path.Parse("{" + path + "}"); err != nil {
		return criterion{}, fmt.Errorf("is not a JSONPath: %w", err)
	}
	return c, nil
}

// meets judges the object by a user's criterion.
func (s subject) meets(text string) Verdict {
	c, err := parseCriterion(text)
	switch {
	case err != nil:
		return failed("its ready rule " + err.Error())
	case s.behind() && (c.path == nil || c.inStatus):
		return s.awaitGeneration()
	case c.path != nil:
		return s.meetsPath(c, text)
	}
	matching := slices.DeleteFunc(slices.Clone(s.current), func(one condition) bool { return !one.isOneOf([]string{c.condition}) })
	if len(matching) == 0 {
		return pending("waiting for %s: it has no such condition for generation %d", text, s.GetGeneration())
	}
	for _, one := range matching {
		if !strings.EqualFold(one.status, c.value) {
			return pending("waiting for %s: %s", text, one)
		}
	}
	return Verdict{State: Ready}
}

// meetsPath wants every value that the path finds to match. It quotes none, because it may be a Secret's.
func (s subject) meetsPath(c criterion, rule string) Verdict {
	results, err := c.path.FindResults(s.withoutOutdated())
	found := slices.Concat(results...)
	if err != nil || len(found) == 0 { // An index past the end of a list is an error.
		return pending("waiting for %s: the path finds nothing", rule)
	}
	for _, result := range found {
		switch value := result.Interface(); {
		case tree.Empty(value) || value == "":
			return pending("waiting for %s: the value is empty", rule)
		case c.value != "" && strings.TrimSpace(text(value)) != strings.TrimSpace(c.value):
			return pending("waiting for %s: it has another value", rule)
		}
	}
	return Verdict{State: Ready}
}
