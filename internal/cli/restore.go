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
		Long: `Undo the run that made a backup: each saved object gets back its content and its
field owners. An object that has changed since that run is refused, unless you
give --force. Objects that the run created stay, unless you give --prune. A backup
from another cluster is refused, unless you give --other-cluster.

Exits 0 when done, 2 on an error, and 3 if the restore is refused.`,
		Example: `  # See the diff of what would come back
  fieldwarden restore before.backup --dry-run

  # Bring back a hotfix that was reverted, or an object that was pruned
  fieldwarden restore before.backup

  # Only some objects, and even if they have changed since
  fieldwarden restore before.backup -l app=web --force`,
	}
	b := batch{options: fieldwarden.Options{FieldManager: programName}}
	var how fieldwarden.RestoreOptions
	flags := command.Flags()
	flags.BoolVar(&how.Force, "force", false, "also restore objects that have changed since, and lose those changes")
	flags.BoolVar(&how.Prune, "prune", false, "also delete the objects that the run created")
	flags.BoolVar(&how.OtherCluster, "other-cluster", false, "restore a backup that was made on another cluster")
	flags.StringVar(&b.policyFile, "policy", "", "read neverPrune rules from the policy `FILE`")
	b.deleteDataFlag(command)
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
		b.deletes = how.Prune
		return a.runBatch(command, &b, result{preview: b.dryRun, inFull: b.dryRun},
			func(ctx context.Context, client *fieldwarden.Client, preview bool, _ []runtime.Object) (*plan.Plan, error) {
				how.DryRun = preview
				return client.Restore(ctx, how, args[0])
			})
	}
	return command
}
