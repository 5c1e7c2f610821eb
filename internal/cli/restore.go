package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (a *app) restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring back the objects that --backup saved, with their owners",
		Long: `Make each object of a backup as it was before the run that saved it, with the
owners that it had. An object that has changed since that run's write is refused,
unless --force is given. Objects that the run created stay.

Exits 0 when done, 2 on an error, and 3 if an object has changed.`,
		Example: `  # See the diff of what would come back
  fieldwarden restore before.backup --dry-run

  # Bring back a hotfix that was reverted, or an object that was pruned
  fieldwarden restore before.backup

  # Only some objects, and even if they have changed since
  fieldwarden restore before.backup -l app=web --force`,
	}
	b := batch{options: fieldwarden.Options{FieldManager: programName}}
	var force bool
	command.Flags().BoolVar(&force, "force", false, "also restore objects that have changed since, and lose those changes")
	selectorFlag(command, &b.selector)
	b.runFlags(command, "json", "name")
	b.writeFlags(command, "the objects are ready")
	command.Args = func(command *cobra.Command, args []string) error {
		if err := a.detachedValue(command, args); err != nil {
			return err
		}
		if len(args) != 1 {
			return usagef("name one backup file")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.runBatch(command, &b, result{preview: b.dryRun, inFull: b.dryRun},
			func(ctx context.Context, client *fieldwarden.Client, preview bool, _ []runtime.Object) (*plan.Plan, error) {
				return client.Restore(ctx, fieldwarden.RestoreOptions{DryRun: preview, Force: force}, args[0])
			})
	}
	return command
}
