package doctest

import (
	"fmt"
	"io"
	"path"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A Call is one use of a program in the docs.
type Call struct {
	// Place names the file and line.
	Place string
	Args  []string
}

// Calls finds the uses of a program in a page's shell blocks, sessions and spans,
// also inside pipelines and as a kubectl plugin.
func (p Page) Calls(program string) ([]Call, error) {
	var calls []Call
	for _, code := range p.Code() {
		script, err := syntax.NewParser().Parse(strings.NewReader(code.script()), "")
		if err != nil && code.Language == Inline {
			continue // Most spans are not shell at all.
		}
		if err != nil {
			return nil, fmt.Errorf("%s: this block is not valid shell: %w", code.Place(), err)
		}
		syntax.Walk(script, func(node syntax.Node) bool {
			command, ok := node.(*syntax.CallExpr)
			if !ok {
				return true
			}
			words := wordsOf(command)
			if len(words) > 0 && words[0] == "kubectl" && program != "kubectl" {
				words = words[1:]
			}
			if len(words) > 0 && path.Base(words[0]) == program {
				calls = append(calls, Call{fmt.Sprintf("%s:%d", code.Path, code.Line+int(command.Pos().Line())-1), words[1:]})
			}
			return true
		})
	}
	return calls, nil
}

// script returns the shell commands in some code, each on its own line number.
func (c Code) script() string {
	switch c.Language {
	case "sh", "bash", "shell", Inline:
		return c.Text
	case "console":
		lines := strings.Split(c.Text, "\n")
		for i, line := range lines {
			command, prompted := strings.CutPrefix(line, "$ ")
			continued := i > 0 && strings.HasSuffix(lines[i-1], `\`)
			if !prompted && !continued {
				command = ""
			}
			lines[i] = command
		}
		return strings.Join(lines, "\n")
	}
	return ""
}

// wordsOf removes the quotes from a command's words. It runs nothing: a variable or a
// substitution becomes a placeholder.
func wordsOf(command *syntax.CallExpr) []string {
	const placeholder = "1" // It is a valid name, file and number.
	config := &expand.Config{
		Env:       expand.FuncEnviron(func(string) string { return placeholder }),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return placeholder, nil },
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, placeholder)
			return err
		},
	}
	var words []string
	for _, arg := range command.Args {
		word, err := expand.Literal(config, arg)
		if err != nil {
			word = placeholder
		}
		words = append(words, word)
	}
	return words
}

// Calls finds the uses of a program in all user docs. The test fails if there are none.
func Calls(t *testing.T, root, program string) []Call {
	t.Helper()
	var all []Call
	for _, page := range Pages(t, root) {
		calls, err := page.Calls(program)
		if err != nil {
			t.Error(err)
		}
		all = append(all, calls...)
	}
	if len(all) == 0 {
		t.Errorf("the docs never call %s", program)
	}
	return all
}

// ParseCommands checks that a program has each subcommand and flag that the user docs
// give it, and accepts each flag's value. It runs nothing.
func ParseCommands(t *testing.T, root string, newProgram func() *cobra.Command) {
	t.Helper()
	name := newProgram().Name()
	for _, call := range Calls(t, root, name) {
		if err := call.Parse(newProgram()); err != nil {
			t.Errorf("%s: %s %s: %v", call.Place, name, strings.Join(call.Args, " "), err)
		}
	}
}

// Parse gives the call's arguments to a new copy of a program, and does not run it.
func (c Call) Parse(program *cobra.Command) error {
	if len(c.Args) > 0 && c.Args[0] == "COMMAND" {
		return nil
	}
	program.InitDefaultHelpCmd()
	command, args, err := program.Find(c.Args)
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	return command.ParseFlags(args)
}
