package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (a *app) deleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "delete (-f FILE | -k DIR | --set NAME)",
		Short: "Delete the objects in your manifests, or a whole set",
		Long: `Delete the objects in your manifests or, with only --set, all members of a set.

The run stops if an object in the manifests belongs to someone else. A member
that another owner has adopted is kept. Namespaces, CRDs, volumes and claims, and
the objects that own one, are kept unless you give --delete-data. The report lists
what Kubernetes deletes along with each object. It is not an error if an object
is already gone.

Exits 0 when done, 2 on an error, and 3 if ownership stopped the run.`,
		Example: `  # Delete what a file applied
  fieldwarden delete -f app.yaml

  # See what deleting a set would remove
  fieldwarden delete --set shop --dry-run

  # Delete it with its volumes, save a backup, and wait until everything is gone
  fieldwarden delete --set shop --delete-data --backup shop.backup --wait`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	b := batch{deletes: true}
	a.selectionFlags(command, &b)
	a.guardFlags(command, &b.options)
	b.runFlags(command, "json", "name")
	b.writeFlags(command, "the objects are gone")
	command.Args = func(command *cobra.Command, args []string) error {
		if err := a.detachedValue(command, args); err != nil {
			return err
		}
		if len(args) > 0 && !b.given() {
			return usagef("delete takes -f FILE, -k DIR or --set NAME\nto delete by name: kubectl get %s -o yaml | %s delete -f -",
				shell.Join(args...), a.name)
		}
		if err := a.onlyFlags(command, args); err != nil {
			return err
		}
		if !b.given() && !command.Flags().Changed("set") {
			return usagef("name what to delete with -f FILE, -k DIR or --set NAME")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		return a.runBatch(command, &b, result{preview: b.dryRun, onlyWrites: true},
			func(ctx context.Context, client *fieldwarden.Client, preview bool, objects []runtime.Object) (*plan.Plan, error) {
				if b.given() {
					return client.Delete(ctx, fieldwarden.DeleteOptions{DryRun: preview}, objects...)
				}
				return client.DeleteSet(ctx, fieldwarden.DeleteOptions{DryRun: preview})
			})
	}
	return command
}
