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

// commands lists the commands.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.applyCommand(),
		a.deleteCommand(),
		a.diffCommand(),
		a.driftCommand(),
		a.revertCommand(),
		a.holdCommand(),
		a.blameCommand(),
		a.auditCommand(),
		a.transferCommand(),
		a.repairCommand(),
		a.restoreCommand(),
		a.protectCommand(),
		a.versionCommand(),
	}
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
		Short: "Apply Kubernetes manifests without trampling on anybody's fields",
		Long: `fieldwarden applies Kubernetes manifests and respects who owns what. It stops at
objects that are somebody else's, shows and undoes edits made by hand, and takes
fields over from another tool in one write.

Exit codes: 0 done, or nothing to report; 1 diff or drift found changes, or audit
found problems; 2 an error; 3 refused because of ownership.`,
		Example: `  # See what would change, then change it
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
	root.AddCommand(a.commands()...)
	a.completeConnection(root)
	root.AddCommand(a.completionCommand(), a.optionsCommand())
	root.SetUsageFunc(func(command *cobra.Command) error {
		_, err := io.WriteString(command.OutOrStderr(), a.usage(command))
		return err
	})
	return root
}
