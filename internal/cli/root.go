// Package cli is the command line, with one file for each command: flags in,
// a call of the library, and the result rendered.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const (
	programName = "fieldwarden"
	pluginName  = "kubectl-fieldwarden"
	// completerName is the program that kubectl asks to complete a plugin's words.
	completerName = "kubectl_complete-fieldwarden"
)

// An app is one invocation of the program.
type app struct {
	// name is what the user typed to start it: fieldwarden or kubectl fieldwarden.
	name    string
	args    []string
	version string

	streams
	connection
}

// addCommands adds each command under a heading of the help, from the smallest step to the largest.
func (a *app) addCommands(root *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("See who changed what", a.driftCommand(), a.blameCommand(), a.auditCommand())
	group("Undo and fix", a.revertCommand(), a.holdCommand(), a.transferCommand(), a.repairCommand())
	group("Prevent", a.protectCommand())
	group("Deploy", a.applyCommand(), a.diffCommand(), a.deleteCommand(), a.restoreCommand())
	root.AddCommand(a.versionCommand())
}

// Main runs the program with the process's arguments and streams, and returns
// its exit code.
func Main(version string) int {
	a := &app{name: programName, args: os.Args[1:], version: version, streams: processStreams(time.Now)}
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(os.Args[0])), ".exe") {
	case completerName:
		a.args = append([]string{cobra.ShellCompRequestCmd}, a.args...)
		fallthrough
	case pluginName:
		a.name = "kubectl " + programName
	}
	paceCollector()
	ctx, stop := interruptible()
	defer stop()
	return a.run(ctx)
}

func (a *app) run(ctx context.Context) int {
	root := a.root()
	root.SetArgs(a.args)
	return a.exit(root.ExecuteContextC(ctx))
}

var errInterrupted = errors.New("interrupted")

// interruptible returns a context that the first SIGINT or SIGTERM cancels, so
// that a run can still say what it wrote. A second one ends the process.
func interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case <-signals:
			cancel(errInterrupted)
		case <-ctx.Done():
		}
		signal.Stop(signals)
	}()
	return ctx, func() { cancel(nil) }
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   programName,
		Short: "See, undo and prevent changes to Kubernetes objects that their owner did not make",
		Long: `fieldwarden shows who owns each field of a Kubernetes object, undoes edits made by
hand, and stops one tool from overwriting another's objects. It works beside Helm,
Flux and Argo CD, and can also deploy manifests itself.

Exit codes: 0 done, or nothing to report; 1 diff or drift found changes, or audit
found problems; 2 an error; 3 refused because of ownership.`,
		Example: `  # Find hand edits in the whole cluster, and undo those on one object
  fieldwarden drift -A
  fieldwarden revert deploy/web -n shop

  # See what a deploy would change, then deploy
  fieldwarden diff -f app.yaml
  fieldwarden apply -f app.yaml`,
		Version:       a.buildVersion(),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate(programName + " {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // Declared here so that it does not take -v.
	root.SetFlagErrorFunc(flagError)
	a.addConnectionFlags(root.PersistentFlags())
	a.addCommands(root)
	a.completeConnection(root)
	root.AddCommand(a.completionCommand(), a.optionsCommand())
	root.SetUsageFunc(func(command *cobra.Command) error {
		_, err := io.WriteString(command.OutOrStderr(), a.usage(command))
		return err
	})
	return root
}
