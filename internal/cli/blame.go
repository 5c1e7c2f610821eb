package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/render"
)

// blaming holds the flags of blame.
type blaming struct {
	selecting
	input
	inspect.BlameOptions
	watch    bool
	auditLog string
	output   *choice
}

func (a *app) blameCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "blame (TYPE/NAME... | TYPE [NAME...] | -f FILE) [PATH...]",
		Short: "Show who owns each field of an object",
		Long: `Print objects as YAML, with a comment on each field that names its owners, or says
"nobody". Each owner is shown with its operation, its subresource and the age of
its last write. The values of Secrets are masked.

An argument that starts with a dot is a path, as for --path.`,
		Example: `  # Who set what?
  fieldwarden blame deploy/web

  # Who set the images, and what was edited by hand?
  fieldwarden blame deploy/web '.spec.template.spec.containers[*].image'
  fieldwarden blame deploy/web --manager kubectl-edit

  # Who keeps changing it?
  fieldwarden blame deploy/web --watch

  # With no cluster
  kubectl get deploy web -o yaml --show-managed-fields | fieldwarden blame -f -`,
	}
	b := &blaming{output: outputFlag(command, "json")}
	a.liveFlags(command, &b.selecting)
	dumpFlags(command, &b.input)
	command.Flags().StringArrayVar(&b.Paths, "path", nil, "show only the fields under `PATH`, such as .spec.replicas (repeatable)")
	complete(command, "path", cobra.NoFileCompletions)
	a.managerFlag(command, &b.Managers, "manager", "show only the fields that the manager `NAME` owns")
	auditLogFlag(command, &b.auditLog)
	command.Flags().BoolVarP(&b.watch, "watch", "w", false,
		"keep printing changes of values and owners, and point out managers that overwrite each other")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := checkNoneIsEmpty(command); err != nil {
			return err
		}
		return hintAtFile(a.blame(command.Context(), b, args), b.input, args)
	}
	return command
}

// isPath tells the path of a field from the name of a kind or an object.
func isPath(arg string) bool { return strings.HasPrefix(arg, ".") }

func (a *app) blame(ctx context.Context, b *blaming, args []string) error {
	var objects []string
	for _, arg := range args {
		if isPath(arg) {
			b.Paths = append(b.Paths, arg)
		} else {
			objects = append(objects, arg)
		}
	}
	switch {
	case b.watch && b.given():
		return usagef("--watch needs a cluster, so it cannot be combined with -f")
	case len(objects) == 0 && !b.given() && (b.watch || !b.selector.given()):
		return usagef("name an object, as in deploy/web, or give -f")
	case b.watch && b.auditLog != "":
		return usagef("--audit-log is read once, so it cannot be combined with --watch")
	case b.watch:
		return a.watch(ctx, b, objects)
	}
	blames, err := a.blames(ctx, b, objects)
	if len(blames) == 0 && err != nil {
		return err
	}
	logErr := a.readAuditLog(ctx, b.auditLog, func(log io.Reader) ([]string, error) { return inspect.NameWriters(blames, log) })
	if logErr != nil {
		return errors.Join(err, logErr)
	}
	return errors.Join(err, a.printBlames(b, blames))
}

func (a *app) blames(ctx context.Context, b *blaming, args []string) ([]*inspect.Blame, error) {
	if !b.given() {
		progress := a.progress()
		defer progress.Stop()
		client, selection, err := a.inspector(b.selecting, args, progress)
		if err != nil {
			return nil, err
		}
		return client.Blame(ctx, selection, b.BlameOptions)
	}
	d, err := a.readDump(ctx, b.input, b.selecting, args)
	a.warn(d.warnings...)
	if err != nil {
		return nil, err
	}
	return inspect.BlameObjects(d.objects, d.selection, b.BlameOptions)
}

func (a *app) printBlames(b *blaming, blames []*inspect.Blame) error {
	narrowed := len(b.Paths)+len(b.Managers) > 0
	shown := slices.DeleteFunc(append([]*inspect.Blame{}, blames...), func(blame *inspect.Blame) bool {
		return narrowed && len(blame.Fields) == 0
	})
	defer a.warnOfBlames(b, blames, shown) // After a long object, the top of the screen is gone.
	if b.output.value == "json" {
		return render.JSON(a.stdout, map[string][]*inspect.Blame{"objects": shown})
	}
	out, blamer := bufio.NewWriter(a.stdout), render.NewBlamer(a.style(a.stdout))
	for i, blame := range shown {
		if i > 0 {
			fmt.Fprintln(out, "---")
		}
		blamer.Blame(out, blame)
	}
	return out.Flush()
}

func (a *app) warnOfBlames(b *blaming, all, shown []*inspect.Blame) {
	var managers []string
	for _, blame := range all {
		for _, manager := range blame.Managers {
			managers = append(managers, fmt.Sprintf("%q", manager.Name))
		}
	}
	slices.Sort(managers)
	switch {
	case len(all) == 0:
		a.warn("no object matches")
	case len(managers) == 0 && b.given():
		a.warn(inspect.ErrNoManagedFields.Error())
	case len(managers) == 0:
		a.warn("there are no managedFields entries, so no field has an owner")
	case len(shown) == 0 && len(b.Managers) > 0:
		a.warn("no field matches; the managers are " + strings.Join(slices.Compact(managers), ", "))
	case len(shown) == 0:
		a.warn("there is no field at " + strings.Join(b.Paths, " or "))
	}
	for _, blame := range shown {
		for _, warning := range blame.Warnings {
			a.warn(blame.Object.String() + ": " + warning)
		}
	}
}

// watch runs until it is interrupted, which is its normal end.
func (a *app) watch(ctx context.Context, b *blaming, args []string) error {
	client, selection, err := a.inspector(b.selecting, args, nil)
	if err != nil {
		return err
	}
	out, blamer := bufio.NewWriter(a.stdout), render.NewBlamer(a.style(a.stdout))
	for event, err := range client.Watch(ctx, selection, b.BlameOptions) {
		if err != nil {
			return err
		}
		blamer.Now = a.now()
		if b.output.value == "json" {
			err = render.JSON(out, struct {
				Time time.Time `json:"time"`
				inspect.Event
			}{blamer.Now.UTC(), event})
		} else {
			blamer.Event(out, event)
		}
		if err = errors.Join(err, out.Flush()); err != nil {
			return err
		}
	}
	return nil
}
