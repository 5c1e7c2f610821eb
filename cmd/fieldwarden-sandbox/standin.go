package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/fieldwarden/fieldwarden/internal/server/quickhelp" // answers --help before the slow packages start
)

// standIns are the programs that envtest starts, by name.
var standIns = map[string]func() *cobra.Command{"kube-apiserver": newAPIServerCommand, "etcd": newEtcdCommand}

// newStandIn returns a command that takes any flag. It warns of those that it does not define, unless they
// are among the needless, which make no difference to a server in memory. Run gets the warnings too.
func newStandIn(name string, needless []string, run func(cmd *cobra.Command, warnings []string) error) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: "fieldwarden-sandbox, standing in for " + name + " in envtest",
		// Cobra would drop the unknown flags without naming them.
		DisableFlagParsing: true,
		SilenceUsage:       true,
		SilenceErrors:      true,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			flags.ParseErrorsAllowlist = pflag.ParseErrorsAllowlist{UnknownFlags: true}
			if err := flags.Parse(args); err != nil {
				return err
			}
			if flags.Changed("help") {
				return cmd.Help()
			}
			var warnings []string
			for _, arg := range args {
				flag, _, _ := strings.Cut(arg, "=") // the value may be a secret
				bare := strings.TrimLeft(flag, "-")
				if bare != flag && flags.Lookup(bare) == nil && !slices.Contains(needless, bare) {
					warnings = append(warnings, fmt.Sprintf("fieldwarden-sandbox ignores the %s flag %s", name, flag))
				}
			}
			return run(cmd, slices.Compact(warnings))
		},
	}
}

func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("Warning:", warning)
	}
}
