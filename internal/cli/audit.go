package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/render"
	"github.com/fieldwarden/fieldwarden/internal/shell"
)

// pageBlames keeps the page of a large cluster small enough to send.
// A fleet has fleetPageBlames for each cluster.
const pageBlames, fleetPageBlames = 1000, 100

// auditing holds the flags of audit.
type auditing struct {
	selecting
	input
	inspect.AuditOptions
	fleet
	output, failOn *choice
	showValues     bool
}

func (a *app) auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit [TYPE[,TYPE] | TYPE/NAME... | -f FILE]",
		Short: "Find ownership problems that will break a deploy, and how to fix each",
		Long: `Scan a namespace, some kinds or the whole cluster for problems in managedFields:
old managers that will make an apply fail, hand edits, two deploy tools on one
object, entries that name a removed API version, and missing entries. Each finding
has a severity, a reason and a command that fixes it. The audit itself only reads.

Exits 1 on findings at or above --fail-on. If you lack the right to list a kind,
the audit says so and scans the rest.`,
		Example: `  # This namespace, and the whole cluster
  fieldwarden audit
  fieldwarden audit -A

  # Some kinds of one app, in a pipeline that deploys as "platform"
  fieldwarden audit deploy,svc -l app=web --deployer platform --fail-on error

  # A page to send to the team
  fieldwarden audit -A -o html > audit.html

  # Every cluster, failing only on what is new since last night
  fieldwarden audit -A --all-contexts --baseline last-night.json

  # A support bundle, with no cluster
  fieldwarden audit -f support-bundle/`,
	}
	o := &auditing{output: outputFlag(command, "json", "html")}
	o.failOn = &choice{value: string(inspect.SeverityWarning), choices: []string{
		string(inspect.SeverityInfo), string(inspect.SeverityWarning), string(inspect.SeverityError), "never",
	}}
	command.Flags().Var(o.failOn, "fail-on", "exit 1 on findings of this `SEVERITY` or worse: "+oneOf(o.failOn.choices))
	complete(command, "fail-on", cobra.FixedCompletions(o.failOn.choices, cobra.ShellCompDirectiveNoFileComp))
	a.liveFlags(command, &o.selecting)
	dumpFlags(command, &o.input)
	a.managerFlag(command, &o.Deployers, "deployer", "treat the manager `NAME` as the deploy tool of every object that it has written")
	a.managerFlag(command, &o.Trust, "trust", "never report the fields of the manager `NAME`")
	a.personFlag(command, &o.Person)
	o.fleetFlags(command)
	command.Flags().BoolVar(&o.showValues, "show-values", false, "with -o html, include field values in the page, except those of Secrets")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := cmp.Or(checkNoneIsEmpty(command), o.checkFleet(command)); err != nil {
			return err
		}
		switch isPage := o.output.value == "html"; {
		case o.isFleet() && o.given():
			return usagef("-f reads files instead of a cluster, so it cannot be combined with --contexts or --all-contexts")
		case o.showValues && !isPage:
			return usagef("--show-values needs -o html")
		case isPage && o.isFleet():
			o.Blames = fleetPageBlames
		case isPage:
			o.Blames = pageBlames
		}
		var baseline inspect.Report
		if err := o.readBaseline("audit", "findings", &baseline); err != nil {
			return err
		}
		report, scanErr := a.audit(command.Context(), o, args)
		if report == nil {
			return hintAtFile(scanErr, o.input, args)
		}
		report.MarkKnown(&baseline)
		a.aimFixes(command, report)
		if err := errors.Join(scanErr, a.printAudit(o, args, report)); err != nil {
			return err
		}
		if o.failOn.value != "never" && report.Count(inspect.Severity(o.failOn.value)) > 0 {
			return exitFound
		}
		return nil
	}
	return command
}

func (a *app) audit(ctx context.Context, o *auditing, args []string) (*inspect.Report, error) {
	if o.given() {
		return a.auditDump(ctx, o, args)
	}
	return scanClusters(a, o.fleet, o.selecting, args, inspect.MergeAudits,
		func(client *inspect.Client, selection inspect.Selection) (*inspect.Report, error) {
			return client.Audit(ctx, selection, o.AuditOptions)
		})
}

// auditDump puts what could not be read into the report, for those who see only that.
func (a *app) auditDump(ctx context.Context, o *auditing, args []string) (report *inspect.Report, err error) {
	d, err := a.readDump(ctx, o.input, o.selecting, args)
	if err == nil {
		report, err = inspect.AuditObjects(d.objects, d.selection, o.AuditOptions)
	}
	if err != nil {
		a.warn(d.warnings...)
		return nil, err
	}
	report.Warnings = slices.Concat(d.warnings, report.Warnings)
	return report, nil
}

// aimFixes makes each fix start as the user started us, and go to the same cluster.
func (a *app) aimFixes(command *cobra.Command, report *inspect.Report) {
	connection := connectionWords(command)
	for i, finding := range report.Findings {
		report.Findings[i].Fix = strings.TrimSpace(a.name + strings.TrimPrefix(finding.Fix, programName) + " " + connection)
		if finding.Cluster != "" {
			report.Findings[i].Fix += " --context=" + shell.Quote(finding.Cluster)
		}
	}
}

func (a *app) printAudit(o *auditing, args []string, report *inspect.Report) error {
	a.warn(render.AuditWarnings(report)...)
	switch o.output.value {
	case "json":
		return render.JSON(a.stdout, report)
	case "html":
		return render.AuditPage(a.stdout, report, render.PageOptions{Scope: a.auditScope(o, args), Now: a.now(), ShowValues: o.showValues})
	}
	out := bufio.NewWriter(a.stdout)
	render.Audit(out, a.style(a.stdout), report)
	return out.Flush()
}

// auditScope says in a few phrases what was scanned.
func (a *app) auditScope(o *auditing, args []string) (phrases []string) {
	if o.given() {
		phrases = append(phrases, "saved objects: "+strings.Join(o.paths(), ", "))
	} else {
		kubeconfig, _ := a.loader().RawConfig() // The audit has read both already.
		namespace, _, _ := a.namespace()
		if name := cmp.Or(a.overrides.CurrentContext, kubeconfig.CurrentContext); name != "" && !o.isFleet() {
			phrases = append(phrases, "context "+name)
		}
		phrases = append(phrases, "namespace "+namespace)
		if o.allNamespaces {
			phrases[len(phrases)-1] = "all namespaces"
		} else if o.isFleet() && a.overrides.Context.Namespace == "" {
			phrases[len(phrases)-1] = "each context's namespace"
		}
	}
	if len(args) > 0 {
		phrases = append(phrases, strings.Join(args, " "))
	}
	if o.selector.given() {
		phrases = append(phrases, "labels "+o.selector.String())
	}
	return phrases
}
