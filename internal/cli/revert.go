package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/render"
	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (a *app) revertCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "revert (TYPE[,TYPE] | TYPE/NAME... | -l SELECTOR | -A | --all | -f FILE | -k DIR)",
		Short: "Undo hand edits, whichever tool deploys the object",
		Long: `Remove the fields that people added, and put back those that they changed or
removed. The restored fields belong to your deploy tool and not to fieldwarden, so
the next deploy has no conflict. Held fields, finalizers and the replica count
stay. Each object is first saved in a backup, which "restore" can bring back.

Flux and other server-side appliers leave no copy of the manifest in the cluster.
For their objects, give the manifests with -f or -k, or name added fields with --path.

Exits 0 when done, 2 on an error, and 3 if it needs the manifests.`,
		Example: `  # Deployed by Helm or client-side apply: the cluster has a copy of the manifest
  fieldwarden revert deploy/web --dry-run
  fieldwarden revert deploy/web

  # Deployed by Flux, Argo CD or any server-side apply
  kustomize build overlays/prod | fieldwarden revert -f -

  # Remove one key that you know was added
  fieldwarden revert cm/settings --path .data.debug`,
	}
	var c comparing
	var options inspect.RevertOptions
	output, flags := outputFlag(command, "json", "name"), command.Flags()
	a.comparingFlags(command, &c, "also revert scaling by hand, and the fields of unknown managers")
	flags.BoolVar(&options.All, "all", false, "revert every object in the namespace")
	flags.StringArrayVar(&options.Paths, "path", nil, "revert only the fields under `PATH` (repeatable)")
	complete(command, "path", cobra.NoFileCompletions)
	flags.StringVar(&options.Backup, "backup", "", "save the objects in `FILE` (default: a new one in ~/.local/state/fieldwarden/reverts)")
	dryRunFlag(command, &options.DryRun)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if err := cmp.Or(a.detachedValue(command, args), checkNoneIsEmpty(command)); err != nil {
			return err
		}
		if len(args) == 0 && !c.selectsObjects() && !options.All {
			return usagef("say what to revert: name objects, as in deploy/web, or a kind, or give -l, -f, -k, -A or --all")
		}
		if err := a.readManifests(command.Context(), &c); err != nil {
			return err
		}
		if options.Backup == "" && !options.DryRun {
			if options.Backup, err = inspect.NewBackupFile(); err != nil {
				return fmt.Errorf("%w\nname a file with --backup", err)
			}
		}
		options.DriftOptions = c.DriftOptions
		r, saved := result{format: output.value, preview: options.DryRun, inFull: options.DryRun, piped: c.piped()}, false
		err = a.changeOwners(command, c.selecting, args, r, func(client *inspect.Client, selection inspect.Selection) (*plan.Plan, error) {
			taken := hasContent(options.Backup)
			steps, err := client.Revert(command.Context(), selection, options)
			saved = !taken && hasContent(options.Backup)
			return steps, err
		})
		if saved {
			a.printBackup(command, output.value, options.Backup)
		}
		return err
	}
	return command
}

func hasContent(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Size() > 0
}

// printBackup says how to undo a revert. It keeps off a stdout that a program reads.
func (a *app) printBackup(command *cobra.Command, format, file string) {
	out, undo := a.stderr, a.name+" restore "+shell.Quote(file)
	if format == "text" {
		out = a.stdout
	}
	if connection := connectionWords(command); connection != "" {
		undo += " " + connection
	}
	fmt.Fprintf(out, "Saved a backup. To undo the revert:\n  %s\n", render.Safe(undo))
}
