package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
)

// A choice is a flag that takes one of a few words.
type choice struct {
	value   string
	choices []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return fmt.Errorf("must be %s", oneOf(c.choices))
	}
	c.value = value
	return nil
}

func oneOf(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// outputFlag adds -o, which takes "text", the default, or one of the formats.
func outputFlag(command *cobra.Command, formats ...string) *choice {
	output := &choice{value: "text", choices: append([]string{"text"}, formats...)}
	command.Flags().VarP(output, "output", "o", "the `FORMAT` of the result: "+oneOf(output.choices))
	complete(command, "output", cobra.FixedCompletions(output.choices, cobra.ShellCompDirectiveNoFileComp))
	return output
}

// dryRunFlag adds --dry-run, which also takes kubectl's "server" and "none".
func dryRunFlag(command *cobra.Command, dryRun *bool) {
	flag := command.Flags().VarPF((*dryRunValue)(dryRun), "dry-run", "", "have the server check everything, and store nothing")
	flag.NoOptDefVal = "true"
	complete(command, "dry-run", cobra.FixedCompletions([]string{"server", "none"}, cobra.ShellCompDirectiveNoFileComp))
}

type dryRunValue bool

func (d *dryRunValue) String() string   { return strconv.FormatBool(bool(*d)) }
func (d *dryRunValue) Type() string     { return "bool" }
func (d *dryRunValue) IsBoolFlag() bool { return true }

func (d *dryRunValue) Set(value string) error {
	switch value {
	case "true", "server":
		*d = true
	case "false", "none":
		*d = false
	case "client":
		return errors.New("ownership can be checked only on the server: use --dry-run=server")
	default:
		return errors.New("must be server or none")
	}
	return nil
}

// complete says how the shell completes a flag's value.
func complete(command *cobra.Command, flag string, completion cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, completion); err != nil {
		panic(err) // The flag's name is misspelled in our own code.
	}
}

// selectorValue is -l. Its Selector is nil unless the flag is given.
type selectorValue struct{ labels.Selector }

func (v *selectorValue) given() bool  { return v.Selector != nil }
func (v *selectorValue) Type() string { return "string" }

func (v *selectorValue) String() string {
	if !v.given() {
		return ""
	}
	return v.Selector.String()
}

func (v *selectorValue) Set(value string) (err error) {
	if v.Selector, err = labels.Parse(value); err != nil {
		return fmt.Errorf("not a label selector: %w", err)
	}
	return nil
}

func selectorFlag(command *cobra.Command, selector *selectorValue) {
	command.Flags().VarP(selector, "selector", "l", "only objects whose labels match `SELECTOR`, such as app=web,tier!=db")
	complete(command, "selector", cobra.NoFileCompletions)
}

func defaultNamespaceFlag(command *cobra.Command, namespace *string) {
	command.Flags().StringVar(namespace, "default-namespace", "",
		"use the namespace `NAME` for objects that have none; unlike -n, it allows other namespaces too")
	complete(command, "default-namespace", cobra.NoFileCompletions)
}

// mustHaveValue are the flags that an unset shell variable would switch off
// without a word, and so widen a run or take its safety net.
var mustHaveValue = []string{"field-manager", "set", "policy", "backup", "selector", "kustomize", "default-namespace", "baseline", "audit-log"}

func checkNoneIsEmpty(command *cobra.Command) error {
	flags := command.Flags()
	for _, name := range mustHaveValue {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return usagef("--%s needs a value", name)
		}
	}
	return nil
}
