package fieldwarden

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A consent has six places: a field of Options, of Rule and of planner.Policy, a row of
// consents, a flag, and a key in schema/policy.json. This fails if one of them is missed.
func TestEachConsentIsInAllItsPlaces(t *testing.T) {
	reached := map[string]bool{
		"Claims": true, "Manager": true, "User": true, "Set": true, "DeleteData": true, "KeepOwnUpdates": true, "Verify": true,
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Rule]()) {
		if field.Name == "Match" || field.Name == "Source" {
			continue
		}
		key := strings.ToLower(field.Name[:1]) + field.Name[1:]
		if !slices.ContainsFunc(consents, func(c consent) bool { return c.key == key }) {
			t.Errorf("Rule.%s has no row in consents", field.Name)
		}
		wantMention(t, "schema/policy.json", `"`+key+`":`)
		wantMention(t, "docs/policy.md", "| `"+key+"` |")

		var rule Rule
		give(reflect.ValueOf(&rule).Elem().FieldByName(field.Name))
		byRule := policyOf(t, Options{Rules: []Rule{rule}})
		for _, setting := range reflect.VisibleFields(reflect.TypeOf(byRule)) {
			reached[setting.Name] = reached[setting.Name] || !reflect.ValueOf(byRule).FieldByIndex(setting.Index).IsZero()
		}
		if reflect.ValueOf(byRule).IsZero() {
			t.Errorf("Rule.%s changes no policy", field.Name)
		}

		var options Options
		if option := reflect.ValueOf(&options).Elem().FieldByName(field.Name); option.IsValid() {
			give(option)
			if byOption := policyOf(t, options); !reflect.DeepEqual(byOption, byRule) {
				t.Errorf("Options.%s gives the policy %+v, and the rule %+v", field.Name, byOption, byRule)
			}
			// The reference is generated from the flags. AdoptFrom is the value of --adopt.
			flag := regexp.MustCompile(`[A-Z]`).ReplaceAllString(strings.TrimSuffix(key, "From"), "-$0")
			wantMention(t, "docs/cli.md", "--"+strings.ToLower(flag))
		}
	}
	for _, setting := range reflect.VisibleFields(reflect.TypeFor[planner.Policy]()) {
		if !reached[setting.Name] {
			t.Errorf("no field of Rule sets planner.Policy.%s", setting.Name)
		}
	}
}

// give sets a field to a value that gives its consent.
func give(field reflect.Value) {
	switch field.Kind() {
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		give(field.Elem())
	case reflect.Bool:
		field.SetBool(true)
	case reflect.String:
		field.SetString("condition=Ready")
	case reflect.Slice:
		field.Set(reflect.ValueOf([]string{".spec.x"}))
	default:
		field.Set(reflect.ValueOf(RevertAll))
	}
}

func policyOf(t *testing.T, options Options) planner.Policy {
	t.Helper()
	rules, err := options.rules()
	if err != nil {
		t.Fatal(err)
	}
	policy, _ := rules.For(plan.Ref{}, nil)
	return policy
}

func wantMention(t *testing.T, file, text string) {
	t.Helper()
	if content, err := os.ReadFile(file); err != nil || !strings.Contains(string(content), text) {
		t.Errorf("%s lacks %s (%v)", file, text, err)
	}
}
