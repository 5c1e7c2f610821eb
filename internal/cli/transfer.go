package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (a *app) transferCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "transfer (TYPE/NAME... | TYPE [NAME...] | -l SELECTOR) (--from NAME | --unowned) --to NAME",
		Short: "Give one manager's fields to another, without changing any value",
		Long: `Give the ownership of fields to another manager. No value changes and nothing rolls
out. The new owner's next apply removes those that are not in its manifest. Use this
when an old manager makes your applies fail or keeps removed fields in place, or to
finish a move from client-side apply.

Finalizers, owner references, the replica count and values that the server allocated
stay with their old owner, unless the new one sets them too or --path names them.`,
		Example: `  # Flux cannot remove a container, because an old manager still owns part of it
  fieldwarden transfer deploy/web --from legacy-controller --to kustomize-controller

  # What would it take to finish the move from client-side apply?
  fieldwarden transfer deploy,svc,cm -A --from kubectl-client-side-apply --to argocd-controller --dry-run

  # One container only
  fieldwarden transfer deploy/web --from bootstrap --to platform --path '.spec.template.spec.containers[name=side]'

  # Let the next deploy remove fields that nobody owns
  fieldwarden transfer cm/settings --unowned --to platform`,
	}
	var s selecting
	var options inspect.TransferOptions
	output, flags := outputFlag(command, "json", "name"), command.Flags()
	a.liveFlags(command, &s)
	a.managerFlag(command, &options.From, "from", "take the fields from the manager `NAME`")
	flags.BoolVar(&options.Unowned, "unowned", false, "transfer the fields that nobody owns, except the server's defaults")
	flags.StringVar(&options.To, "to", "", "give the fields to the manager `NAME`")
	complete(command, "to", a.completeManagers)
	flags.StringArrayVar(&options.Paths, "path", nil, "transfer only the fields under `PATH` (repeatable)")
	complete(command, "path", cobra.NoFileCompletions)
	dryRunFlag(command, &options.DryRun)
	command.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && !s.selector.given():
			return usagef("name objects, as in deploy/web, or a kind, or give -l")
		case len(options.From) == 0 && !options.Unowned:
			return usagef("say whose fields to transfer, with --from NAME or --unowned")
		case options.To == "":
			return usagef("say who gets the fields, with --to NAME")
		}
		r := result{format: output.value, preview: options.DryRun}
		return a.changeOwners(command, s, args, r, func(client *inspect.Client, selection inspect.Selection) (*plan.Plan, error) {
			return client.Transfer(command.Context(), selection, options)
		})
	}
	return command
}

// changeOwners runs a call that changes only owners, and reports it.
func (a *app) changeOwners(
	command *cobra.Command, s selecting, args []string, r result, call func(*inspect.Client, inspect.Selection) (*plan.Plan, error),
) error {
	if err := cmp.Or(a.detachedValue(command, args), checkNoneIsEmpty(command)); err != nil {
		return err
	}
	progress := a.progress()
	defer progress.Stop()
	client, selection, err := a.inspector(s, args, progress)
	if err != nil {
		return err
	}
	r.plan, r.err = call(client, selection)
	r.owners = true
	progress.Stop()
	return a.report(r)
}
