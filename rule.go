package fieldwarden

import (
	"errors"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/ready"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Rule sets for some objects what [Options] set for all. Its lists add to
// those of the options and of earlier rules. Each other field that is not nil
// replaces theirs.
type Rule struct {
	Match Match `json:"match"`

	// These mean what they mean in [Options]. Adopt set to false also cancels
	// any AdoptFrom so far.
	Ignore         []string `json:"ignore"`
	ForceConflicts *bool    `json:"forceConflicts"`
	Adopt          *bool    `json:"adopt"`
	AdoptFrom      []string `json:"adoptFrom"`
	TakeOver       []string `json:"takeOver"`
	Revert         *Revert  `json:"-"`
	Trust          []string `json:"trust"`
	Person         []string `json:"person"`
	Share          *bool    `json:"share"`
	Recreate       *bool    `json:"recreate"`

	// NeverPrune spares the object from every prune and delete.
	NeverPrune *bool `json:"neverPrune"`
	// CreateOnly creates the object if it is missing, and never changes it.
	CreateOnly *bool `json:"createOnly"`
	// Absent lists paths to remove from the manifest and from the live object,
	// whoever owns them.
	Absent []string `json:"absent"`
	// Ready says when [Options].Wait takes the object for ready, as "kubectl wait --for"
	// does: "condition=Synced", or "jsonpath={.status.phase}=Running".
	Ready *string `json:"ready"`

	// Source is where the rule was read from, for warnings. It may be empty.
	Source plan.Source `json:"-"`
}

// A Match selects the objects that meet all of its fields that are set.
type Match struct {
	// Kind is "Deployment", or with the API group "Deployment.apps", in any case.
	Kind string `json:"kind"`
	// Namespace and Name are patterns, as [path.Match] reads them. No Namespace
	// matches an object that has none.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Labels must all be on the manifest or, when deleting, on the live object.
	Labels map[string]string `json:"labels"`
}

func (m Match) selects(object plan.Ref, content tree.Map) bool {
	if m.Kind != "" {
		want := schema.ParseGroupKind(m.Kind)
		if !strings.EqualFold(want.Kind, object.Kind) ||
			strings.Contains(m.Kind, ".") && !strings.EqualFold(want.Group, object.GroupVersionKind().Group) {
			return false
		}
	}
	labels := tree.Field[tree.Map](content, "metadata", "labels")
	for key, value := range m.Labels {
		if labels[key] != value {
			return false
		}
	}
	return matchesPattern(m.Namespace, object.Namespace) && matchesPattern(m.Name, object.Name)
}

func matchesPattern(pattern, name string) bool {
	if pattern == "" {
		return true
	}
	matched, _ := path.Match(pattern, name) // compile has checked the pattern.
	return matched && name != ""
}

// A rule is a Rule that was checked, with its paths parsed.
type rule struct {
	Rule
	ignore, absent []ownership.Path
}

// compile reports each problem of a rule, with the keys that lead to it.
func (r Rule) compile(report func(problem error, keys ...any)) rule {
	if strings.ContainsAny(r.Match.Kind, "/*?, ") {
		report(errors.New("must be one kind, such as Deployment or Deployment.apps"), "match", "kind")
	}
	pattern := func(key, text string) {
		if _, err := path.Match(text, ""); err != nil {
			report(errors.New("is not a pattern: use * for any text, ? for one character and [a-z] for a range"), "match", key)
		}
	}
	pattern("namespace", r.Match.Namespace)
	pattern("name", r.Match.Name)
	names := func(key string, list []string) {
		for i, name := range list {
			if name == "" {
				report(errors.New("must be a name"), key, i)
			}
		}
	}
	names("adoptFrom", r.AdoptFrom)
	names("takeOver", r.TakeOver)
	names("trust", r.Trust)
	names("person", r.Person)
	if r.Ready != nil {
		if err := ready.CheckCriterion(*r.Ready); err != nil {
			report(err, "ready")
		}
	}
	paths := func(key string, list []string) (parsed []ownership.Path) {
		for i, text := range list {
			if one, err := planner.ParseIgnore(text); err != nil {
				report(err, key, i)
			} else {
				parsed = append(parsed, one)
			}
		}
		return parsed
	}
	return rule{Rule: r, ignore: paths("ignore", r.Ignore), absent: paths("absent", r.Absent)}
}
