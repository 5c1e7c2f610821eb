package doctest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

func TestCallsAreFoundWhereverAPageShowsThem(t *testing.T) {
	page := Page{Path: "p.md", Text: strings.ReplaceAll(`Run ~tool a~, or ~kubectl tool b~, but not ~other tool (~.
~~~sh
# tool comment
cat x | ./tool c 'one word' \
  --file "$(date +%s).backup" > out &
source <(tool d)
~~~
~~~console
$ tool e
tool output isn't a command
~~~
~~~text
tool usage
~~~`, "~", "`")}
	got, err := page.Calls("tool")
	if err != nil {
		t.Fatal(err)
	}
	want := []Call{
		{"p.md:1", []string{"a"}},
		{"p.md:1", []string{"b"}},
		{"p.md:4", []string{"c", "one word", "--file", "1.backup"}},
		{"p.md:6", []string{"d"}},
		{"p.md:9", []string{"e"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestACallParsesOnlyIfTheProgramTakesIt(t *testing.T) {
	for args, valid := range map[string]bool{"get --count 1": true, "got": false, "get --cuont 1": false, "get --count many": false} {
		program, get := &cobra.Command{Use: "tool"}, &cobra.Command{Use: "get"}
		get.Flags().Int("count", 0, "")
		program.AddCommand(get)
		if err := (Call{Args: strings.Fields(args)}).Parse(program); (err == nil) != valid {
			t.Errorf("tool %s: the error is %v", args, err)
		}
	}
}
