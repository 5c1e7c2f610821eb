package cli

import "github.com/spf13/cobra"

func (a *app) diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "diff (-f FILE | -k DIR)",
		Short: "Show what apply would do with the same flags",
		Long: `Show what apply would do with the same flags, and store nothing: a unified diff
of each object, then the changes of ownership, then the drift that would stay.
The values of Secrets are masked.

Exits 0 if apply would write nothing, even if there is drift; 1 if it would
write; 2 on an error; and 3 if ownership would stop it.`,
		Example: `  # What would this deploy change?
  fieldwarden diff -f platform/ --field-manager platform

  # Has anybody edited the app by hand? Exits 1 if so
  fieldwarden diff -f app.yaml --revert

  # What would a take-over remove?
  fieldwarden diff -f app.yaml --take-over kubectl-client-side-apply

  # As a comment for a pull request, with what would be pruned
  fieldwarden diff -k overlays/prod --set shop --prune -o markdown`,
	}
	var b batch
	a.applyFlags(command, &b, "json", "name", "markdown")
	// So that the word apply of any command line can be changed to diff.
	b.writeFlags(command, "")
	for _, name := range []string{"dry-run", "backup", "wait", "timeout", "rollback-on-failure"} {
		command.Flags().Lookup(name).Hidden = true
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		return a.runBatch(command, &b, result{preview: true, inFull: true, onlyWrites: true, diff: true}, apply)
	}
	return command
}
