package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/load"
)

// dumpFlags adds the flags that read saved objects in place of a cluster's. A
// folder is read with those inside it, as a support bundle needs.
func dumpFlags(command *cobra.Command, in *input) {
	flags := command.Flags()
	flags.StringArrayVarP(&in.files, "filename", "f", nil,
		"read saved objects, with no cluster, from a `FILE`, a folder or - for stdin (repeatable)")
	flags.BoolVarP(&in.recursive, "recursive", "R", true, "also read subfolders")
	complete(command, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
}

// A dump is what -f holds for blame and audit.
type dump struct {
	objects []fieldwarden.Manifest
	// selection is what the arguments, -n and -l choose among them.
	selection inspect.Selection
	// warnings tell of what may have been objects but could not be read.
	warnings []string
}

func (a *app) readDump(ctx context.Context, in input, s selecting, args []string) (d dump, err error) {
	if d.selection, err = s.selection(args); err != nil {
		return d, err
	}
	d.selection.Namespace = a.overrides.Context.Namespace
	saved, err := untilCancelled(ctx, func() (load.Saved, error) {
		return load.Dump(load.DumpOptions{SkipSubfolders: !in.recursive, Stdin: a.stdin}, in.paths()...)
	})
	d.objects = saved.Objects
	for _, skipped := range saved.Skipped {
		d.warnings = append(d.warnings, "skipped "+skipped.Error())
	}
	return d, err
}

// hintAtFile adds to an error that a file among the arguments needs -f.
func hintAtFile(err error, in input, args []string) error {
	if err == nil || in.given() {
		return err
	}
	for _, arg := range args {
		if _, statErr := os.Stat(arg); statErr == nil && strings.Contains(arg, ".") {
			return fmt.Errorf("%w\nto read saved objects, give -f %s", err, shell.Quote(arg))
		}
	}
	return err
}
