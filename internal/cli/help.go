package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// usage is the help of a command below its description. Like kubectl's, it
// leaves the twenty connection flags to the options command.
func (a *app) usage(command *cobra.Command) string {
	const width = 100
	var b strings.Builder
	if command.HasAvailableSubCommands() {
		fmt.Fprintf(&b, "Usage:\n  %s COMMAND\n", command.CommandPath())
		rest := &cobra.Group{Title: "Commands"}
		if len(command.Groups()) > 0 {
			rest.Title = "Other commands"
		}
		for _, group := range append(slices.Clip(command.Groups()), rest) {
			fmt.Fprintf(&b, "\n%s:\n", group.Title)
			for _, sub := range command.Commands() {
				if sub.IsAvailableCommand() && sub.GroupID == group.ID {
					fmt.Fprintf(&b, "  %-11s %s\n", sub.Name(), sub.Short)
				}
			}
		}
	} else {
		fmt.Fprintf(&b, "Usage:\n  %s\n", command.UseLine())
	}
	if command.HasExample() {
		named := strings.NewReplacer("  "+programName+" ", "  "+a.name+" ", "| "+programName+" ", "| "+a.name+" ")
		fmt.Fprintf(&b, "\nExamples:\n%s\n", named.Replace(command.Example))
	}
	if flags := command.LocalNonPersistentFlags(); flags.HasAvailableFlags() {
		fmt.Fprintf(&b, "\nFlags:\n%s", flags.FlagUsagesWrapped(width))
	}
	fmt.Fprintf(&b, "\nEvery command takes -n, --context and kubectl's other connection flags: see '%s options'.\n", a.name)
	return b.String()
}

func (a *app) optionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "options",
		Short:   "List the connection flags, which every command takes",
		Example: "  # Find the flag for acting as another user\n  fieldwarden options | grep -i impersonate",
		Args:    cobra.NoArgs,

		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprint(a.stdout, command.Root().PersistentFlags().FlagUsages())
		},
	}
}
