package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/render"
	"github.com/fieldwarden/fieldwarden/internal/shell"
)

// comparing holds the flags that drift and revert share.
type comparing struct {
	selecting
	input
	inspect.DriftOptions
	defaultNamespace string
}

func (a *app) comparingFlags(command *cobra.Command, c *comparing, strict string) {
	a.liveFlags(command, &c.selecting)
	c.addFlags(command)
	defaultNamespaceFlag(command, &c.defaultNamespace)
	command.Flags().BoolVar(&c.Strict, "strict", false, strict)
	a.managerFlag(command, &c.Deployers, "deployer", "treat the manager `NAME` as the deploy tool of every object that it has written")
	a.managerFlag(command, &c.Trust, "trust", "never count the fields of the manager `NAME` as drift")
	a.personFlag(command, &c.Person)
}

// selectsObjects reports whether a flag says which objects to work on.
func (c *comparing) selectsObjects() bool { return c.selector.given() || c.given() || c.allNamespaces }

func (a *app) personFlag(command *cobra.Command, names *[]string) {
	a.managerFlag(command, names, "person", "count the writes of the manager `NAME` as hand edits")
}

// readManifests puts what -f or -k hold into the options.
func (a *app) readManifests(ctx context.Context, c *comparing) error {
	explicit := a.overrides.Context.Namespace != ""
	switch {
	case c.defaultNamespace != "" && (explicit || !c.given()):
		return usagef("--default-namespace needs -f or -k, and cannot be combined with -n")
	case !c.given():
		return nil
	}
	c.EnforceNamespace = explicit && !c.allNamespaces
	a.overrides.Context.Namespace = cmp.Or(c.defaultNamespace, a.overrides.Context.Namespace)
	objects, err := a.read(ctx, c.input, "")
	c.Manifests = make([]fieldwarden.Manifest, len(objects))
	for i, object := range objects {
		c.Manifests[i], _ = object.(fieldwarden.Manifest)
	}
	return err
}

// drifting holds the flags of drift.
type drifting struct {
	comparing
	fleet
	output   *choice
	auditLog string
}

func (a *app) driftCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drift [TYPE[,TYPE] | TYPE/NAME...] [-f FILE | -k DIR]",
		Short: "Show what was added, changed or removed by hand since the deploy",
		Long: `Show each field that was added, changed or removed since an object was deployed,
with its value, who set it and when. It works with any deploy tool, and only reads.

Objects are compared with your manifests if you give -f or -k, and otherwise with
Helm's release record or the last-applied annotation. With none of these, drift uses
managedFields alone. It then cannot see removed fields, or tell an added field from
a changed one.

Exits 0 with no drift, 1 on drift, and 2 on an error.`,
		Example: `  # This namespace, and the whole cluster
  fieldwarden drift
  fieldwarden drift -A

  # Against Git, and as a patch that keeps the edits
  fieldwarden drift -k overlays/prod
  fieldwarden drift -k overlays/prod -o patch > hotfix.yaml

  # Who was it?
  fieldwarden drift deploy/web --audit-log audit.log

  # Every cluster, failing only on what is new since last night
  fieldwarden drift -A --all-contexts --baseline last-night.json`,
	}
	d := &drifting{output: outputFlag(command, "json", "markdown", "patch")}
	a.comparingFlags(command, &d.comparing, "also count scaling by hand, and the fields of unknown managers")
	d.fleetFlags(command)
	auditLogFlag(command, &d.auditLog)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := cmp.Or(checkNoneIsEmpty(command), d.checkFleet(command)); err != nil {
			return err
		}
		if d.auditLog != "" && d.isFleet() {
			return usagef("an audit log covers one cluster, so --audit-log cannot be combined with several contexts")
		}
		return hintAtFile(a.drift(command, d, args), d.input, args)
	}
	return command
}

func (a *app) drift(command *cobra.Command, d *drifting, args []string) error {
	ctx := command.Context()
	var baseline inspect.DriftReport
	if err := cmp.Or(d.readBaseline("drift", "drift", &baseline), checkReadable(d.auditLog)); err != nil {
		return err
	}
	if err := a.readManifests(ctx, &d.comparing); err != nil {
		return err
	}
	report, scanErr := scanClusters(a, d.fleet, d.selecting, args, inspect.MergeDrift,
		func(client *inspect.Client, selection inspect.Selection) (*inspect.DriftReport, error) {
			return client.Drift(ctx, selection, d.DriftOptions)
		})
	if report == nil {
		return scanErr
	}
	report.MarkKnown(&baseline)
	if err := a.readAuditLog(ctx, d.auditLog, report.NameWriters); err != nil {
		return err
	}
	a.warn(render.DriftWarnings(report)...)
	if err := errors.Join(scanErr, a.printDrift(d.output.value, report)); err != nil {
		return err
	}
	if report.Count() == 0 {
		return nil
	}
	// A revert works on one cluster, and would also undo what a baseline accepts.
	if d.output.value == "text" && !d.isFleet() && d.baseline == "" && slices.ContainsFunc(report.Drift, revertible) {
		a.suggestRevert(command, d, args)
	}
	return exitFound
}

func revertible(object *inspect.ObjectDrift) bool { return object.Drifted() && !object.Missing }

// suggestRevert prints the revert of the objects that this drift has looked at.
func (a *app) suggestRevert(command *cobra.Command, d *drifting, args []string) {
	words := append([]string{"revert"}, args...)
	command.Flags().Visit(func(flag *pflag.Flag) {
		connection := command.InheritedFlags().Lookup(flag.Name) != nil && flag.Name != "namespace"
		if !connection && !slices.Contains([]string{"output", "audit-log", "all-contexts"}, flag.Name) {
			words = append(words, flagWords(flag)...)
		}
	})
	if len(args) == 0 && !d.selectsObjects() {
		words = append(words, "--all")
	}
	line := strings.TrimSpace(a.name + " " + shell.Join(words...) + " " + connectionWords(command))
	lead := "To see what a revert would undo"
	if d.piped() {
		lead += ", pipe the same input to"
	}
	fmt.Fprintf(a.stderr, "%s:\n  %s --dry-run\n", lead, line)
}

func (a *app) printDrift(format string, report *inspect.DriftReport) error {
	out := bufio.NewWriter(a.stdout)
	switch format {
	case "json":
		return render.JSON(a.stdout, report)
	case "markdown":
		render.DriftMarkdown(out, a.style(io.Discard), report)
	case "patch":
		leftOut, err := render.DriftPatch(out, report)
		if err != nil {
			return err
		}
		a.warn(leftOut...)
	default:
		render.Drift(out, a.style(a.stdout), report)
	}
	return out.Flush()
}
