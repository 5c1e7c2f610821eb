package yamlfile

import (
	"errors"
	"io/fs"
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type header struct {
	Version string `json:"version"`
}

type settings struct {
	header
	Rules []struct {
		Kind     string            `json:"kind"`
		TakeOver []string          `json:"takeOver,omitempty"`
		Labels   map[string]string `json:"labels"`
		Weight   *int8             `json:"weight"`
		Address  netip.Prefix      `json:"address"`
		Extra    any               `json:"extra"`
	} `json:"rules"`
	Hidden string `json:"-"`
}

func TestDecodeFillsAStructAndFindsLines(t *testing.T) {
	var got settings
	config, err := Decode("p.yaml", []byte("---\nversion: v1\nrules:\n- kind: A\n- kind: B\n  weight: 3\n  extra: {n: 9007199254740993}\n  takeOver:\n  - x\n  - z\n"), &got)
	if err != nil {
		t.Fatal(err)
	}
	if rule := got.Rules[1]; got.Version != "v1" || *rule.Weight != 3 || !cmp.Equal(rule.Extra, object{"false": int64(9007199254740993)}) {
		t.Errorf("decoded %+v", got)
	}
	if got := config.Errorf([]any{"rules", 1, "takeOver", 1}, "is %s", "odd").Error(); got != "p.yaml:10: rules[1].takeOver[1]: is odd" {
		t.Errorf("error = %s", got)
	}
	if got := config.Line("rules", 1, "labels", "missing"); got != 5 {
		t.Errorf("the line of a missing key = %d, want its parent's", got)
	}
}

func TestDecodeReportsEveryProblemWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"version: 1\nHidden: x\nrules:\n- kind: [a]\n  take-over: [x]\n  labels: {a.b/c: on}\n  weight: 4242\n  address: 5\n- oops\n": `p:1: version: must be a string, not an integer: put it in quotes
p:2: Hidden: unknown key: the keys here are rules, version
p:4: rules[0].kind: must be a string, not a list
p:5: rules[0].take-over: unknown key: did you mean "takeOver"?
p:6: rules[0].labels["a.b/c"]: must be a string, not a boolean: put it in quotes
p:7: rules[0].weight: this number does not fit here
p:8: rules[0].address: this number does not fit here
p:9: rules[1]: must be a mapping, not a string`,
		"{\n\t\"rules\": [\n\t\t{\"Kind\": \"A\"}]}": `p:3: rules[0].Kind: unknown key: did you mean "kind"?`,
		"- a\n":                           "p:1: must be a mapping, not a list",
		"# nothing\n":                     "p: the file is empty",
		"version: v1\n---\nversion: v2\n": "p:3: a second document starts here, but the file may hold only one",
	} {
		_, err := Decode("p", []byte(text), new(settings))
		if err == nil || err.Error() != want {
			t.Errorf("%q: error:\n%v\nwant:\n%s", text, err, want)
		}
	}
}

func TestAMissingFileIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	_, err := ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) || Problems("", err)[0].File != path {
		t.Errorf("error = %v", err)
	}
}
