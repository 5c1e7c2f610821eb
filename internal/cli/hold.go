package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (a *app) holdCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "hold TYPE/NAME [PATH...] (--for DURATION --reason TEXT | --release)",
		Short: "Keep a hotfix from being reverted for a while",
		Long: `Keep some fields as they are for a while. "apply" and "revert" leave them alone,
and "drift" lists them separately. When the hold expires, they are drift again.
With no PATH, it holds the edits that "drift" finds on the object now.

Only fieldwarden respects a hold. It does not stop Flux, Argo CD, Helm or kubectl.`,
		Example: `  # Keep tonight's edits until tomorrow
  fieldwarden hold deploy/web --for 24h --reason 'incident 4711'

  # Only one field
  fieldwarden hold cm/settings .data.timeout --for 2h --reason 'load test'

  # The fix is in Git
  fieldwarden hold deploy/web --release`,
		ValidArgsFunction: a.completeObjects,
	}
	var options inspect.HoldOptions
	output, flags := outputFlag(command, "json", "name"), command.Flags()
	flags.DurationVar(&options.For, "for", 0, "how long to hold the fields: a `DURATION` such as 30m or 24h")
	flags.StringVar(&options.Reason, "reason", "", "`TEXT` that tells others why the fields are held")
	flags.BoolVar(&options.Release, "release", false, "end the hold on the given paths, or all holds if you give no path")
	complete(command, "for", cobra.NoFileCompletions)
	complete(command, "reason", cobra.NoFileCompletions)
	a.personFlag(command, &options.Person)
	dryRunFlag(command, &options.DryRun)
	command.RunE = func(command *cobra.Command, args []string) error {
		objects := slices.DeleteFunc(slices.Clone(args), isPath)
		options.Paths = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !isPath(arg) })
		switch {
		case len(objects) == 0:
			return usagef("name an object, as in deploy/web")
		case !options.Release && !flags.Changed("for"):
			return usagef("say for how long, as in --for 24h")
		case !options.Release && options.Reason == "":
			return usagef("say why, with --reason TEXT")
		}
		r := result{format: output.value, preview: options.DryRun}
		return a.changeOwners(command, selecting{}, objects, r, func(client *inspect.Client, selection inspect.Selection) (*plan.Plan, error) {
			return client.Hold(command.Context(), selection, options)
		})
	}
	return command
}
