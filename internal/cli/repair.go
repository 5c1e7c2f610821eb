package cli

import (
	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (a *app) repairCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "repair [TYPE[,TYPE] | TYPE/NAME...]",
		Short: "Fix managedFields entries that name a removed API version",
		Long: `Update the managedFields entries that name an API version that the server no
longer serves. Such an entry breaks every apply, and any other write erases the
object's owners. No value changes, and every manager keeps its fields.

With no arguments it looks at every kind in the namespace.`,
		Example: `  # After an operator's upgrade removed v1alpha1
  fieldwarden repair widgets.example.com -A

  # What is there to repair in the whole cluster?
  fieldwarden repair -A --dry-run`,
	}
	var s selecting
	var options inspect.RepairOptions
	output := outputFlag(command, "json", "name")
	a.liveFlags(command, &s)
	dryRunFlag(command, &options.DryRun)
	command.RunE = func(command *cobra.Command, args []string) error {
		r := result{format: output.value, preview: options.DryRun}
		return a.changeOwners(command, s, args, r, func(client *inspect.Client, selection inspect.Selection) (*plan.Plan, error) {
			return client.Repair(command.Context(), selection, options)
		})
	}
	return command
}
