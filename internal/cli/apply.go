package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply (-f FILE | -k DIR)",
		Short: "Apply manifests, and stop at objects that belong to someone else",
		Long: `Create or update the objects in your manifests, with server-side apply.

Every write is checked by a dry run first. If an object belongs to someone else,
a field conflicts or a manifest is invalid, all problems are reported together and
nothing is written. An unchanged object is not written. Hand edits are reported
as drift, and stay unless you give --revert.

Exits 0 when done, 2 on an error, and 3 if ownership stopped the run.`,
		Example: `  # Apply a folder under the name of your pipeline
  fieldwarden apply -f platform/ --field-manager platform

  # Also undo hand edits, and save a backup first
  fieldwarden apply -f app.yaml --revert --backup before.backup

  # Take a release over from Helm
  helm template web ./chart | fieldwarden apply -f - --take-over helm

  # Leave the replica count to an autoscaler
  fieldwarden apply -f app.yaml --ignore .spec.replicas

  # Wait for the rollout, then delete objects that are no longer in the manifests
  fieldwarden apply -k overlays/prod --set shop --prune --wait`,
	}
	var b batch
	a.applyFlags(command, &b, "json", "name")
	b.writeFlags(command, "the objects are ready, and pruned objects are gone")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return a.runBatch(command, &b, result{preview: b.dryRun}, apply)
	}
	return command
}

func apply(ctx context.Context, client *fieldwarden.Client, preview bool, objects []runtime.Object) (*plan.Plan, error) {
	if preview {
		return client.Plan(ctx, objects...)
	}
	return client.Apply(ctx, objects...)
}

// applyFlags adds the flags that apply and diff share, and their checks.
func (a *app) applyFlags(command *cobra.Command, b *batch, formats ...string) {
	a.selectionFlags(command, b)
	a.consentFlags(command, &b.options)
	b.runFlags(command, formats...)
	flags := command.Flags()
	flags.BoolVar(&b.options.Prune, "prune", false, "delete the objects of --set that are no longer in the manifests")
	flags.BoolVar(&b.options.AllowEmpty, "allow-empty", false, "prune even if a file, folder or pipe has no objects")
	flags.BoolVar(&b.options.RollbackOnFailure, "rollback-on-failure", false, "undo the run if a write or --wait fails")
	flags.BoolVar(&b.options.Verify, "verify", false, "dry-run every object, even those that look unchanged")
	serverSide := flags.Bool("server-side", false, "has no effect: every apply is server-side")
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.Args = func(command *cobra.Command, args []string) error {
		switch err := a.onlyFlags(command, args); {
		case err != nil:
			return err
		case flags.Changed("server-side") && !*serverSide:
			return usagef("there is no client-side mode; to move objects over from it, use --take-over kubectl-client-side-apply")
		case !b.given():
			return usagef("name the manifests with -f FILE or -k DIR")
		}
		return nil
	}
}
