package cli

import (
	"bufio"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/render"
)

// pageBlames keeps the page of a large cluster small enough to send.
const pageBlames = 1000

// auditing holds the flags of audit.
type auditing struct {
	selecting
	input
	inspect.AuditOptions
	output, failOn *choice
}

func (a *app) auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit [TYPE[,TYPE] | TYPE/NAME... | -f FILE]",
		Short: "Find the ownership problems that will bite, and how to fix each",
		Long: `Scan a namespace, some kinds or the whole cluster for faults of ownership:
wedges in waiting, edits by hand, two deployers on one object, entries of API
versions that are gone, and damaged records. Each finding has a severity, a
reason and a command that fixes it. The audit itself only reads.

Exits 1 on findings at or above --fail-on. Kinds that you may not list are named,
and the rest is still scanned.`,
		Example: `  # This namespace, and the whole cluster
  fieldwarden audit
  fieldwarden audit -A

  # Some kinds of one app, in a pipeline that deploys as "platform"
  fieldwarden audit deploy,svc -l app=web --deployer platform --fail-on error

  # A page to send to the team
  fieldwarden audit -A -o html > audit.html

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
	a.managerFlag(command, &o.Deployers, "deployer", "take the manager `NAME` for the deployer wherever it has an entry, rather than guess")
	a.managerFlag(command, &o.Trust, "trust", "never report the fields of the manager `NAME`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := checkNoneIsEmpty(command); err != nil {
			return err
		}
		if o.output.value == "html" {
			o.Blames = pageBlames
		}
		report, err := a.audit(command.Context(), o, args)
		if err != nil {
			return hintAtFile(err, o.input, args)
		}
		a.aimFixes(command, report)
		if err := a.printAudit(o, args, report); err != nil {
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
	progress := a.progress()
	defer progress.Stop()
	client, selection, err := a.inspector(o.selecting, args, progress)
	if err != nil {
		return nil, err
	}
	return client.Audit(ctx, selection, o.AuditOptions)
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
	}
}

func (a *app) printAudit(o *auditing, args []string, report *inspect.Report) error {
	a.warn(render.AuditWarnings(report)...)
	switch o.output.value {
	case "json":
		return render.JSON(a.stdout, report)
	case "html":
		return render.AuditPage(a.stdout, report, a.auditScope(o, args), a.now())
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
		if name := cmp.Or(a.overrides.CurrentContext, kubeconfig.CurrentContext); name != "" {
			phrases = append(phrases, "context "+name)
		}
		phrases = append(phrases, "namespace "+namespace)
		if o.allNamespaces {
			phrases[len(phrases)-1] = "all namespaces"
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
