package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/internal/render"
)

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  # For a bug report\n  fieldwarden version\n\n  # For a script\n  fieldwarden version -o json",
		Args:    cobra.NoArgs,

		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := outputFlag(command, "json")
	command.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if output.value == "json" {
			return render.JSON(a.stdout, map[string]string{"version": a.buildVersion(), "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintf(a.stdout, "%s %s (%s, %s)\n", programName, a.buildVersion(), runtime.Version(), platform)
		return err
	}
	return command
}

// buildVersion is the version stamped by a release, or else the one that the go
// command recorded.
func (a *app) buildVersion() string {
	if a.version != "" {
		return a.version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
