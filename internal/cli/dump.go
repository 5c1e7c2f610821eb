package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/manifest"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// dumpFlags adds the flags that read saved objects in place of a cluster's. A
// folder is read with those inside it, as a support bundle needs.
func dumpFlags(command *cobra.Command, in *input) {
	flags := command.Flags()
	flags.StringArrayVarP(&in.files, "filename", "f", nil, "read saved objects, with no cluster, from a `FILE`, a folder or - for stdin (repeatable)")
	flags.BoolVarP(&in.recursive, "recursive", "R", true, "also read the folders inside a folder")
	complete(command, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
}

// readDump returns the saved objects that the arguments, -n and -l choose, and a
// warning for each thing that may have been one but could not be read.
func (a *app) readDump(ctx context.Context, in input, s selecting, args []string) (chosen []fieldwarden.Manifest, warnings []string, err error) {
	wanted, err := targets(args)
	if err != nil {
		return nil, nil, err
	}
	live, err := untilCancelled(ctx, func() (manifest.Live, error) {
		return manifest.ReadLive(manifest.Sources{Paths: in.paths(), Recursive: in.recursive, Stdin: a.stdin})
	})
	for _, skipped := range live.Skipped {
		warnings = append(warnings, "passed over "+skipped.Error())
	}
	if err == nil {
		chosen, err = s.choose(withSources(live.Objects), wanted, a.overrides.Context.Namespace)
	}
	return chosen, warnings, err
}

// choose does among saved objects what a server does with a selection. To choose
// none is an error, since a clean report would then mean nothing.
func (s selecting) choose(saved []fieldwarden.Manifest, wanted []string, namespace string) (chosen []fieldwarden.Manifest, err error) {
	var narrowing string
	if namespace != "" && !s.allNamespaces {
		narrowing = " in the namespace " + namespace
		saved = slices.DeleteFunc(saved, func(m fieldwarden.Manifest) bool {
			return m.GetNamespace() != namespace && (m.GetNamespace() != "" || len(wanted) == 0)
		})
	}
	if s.selector.given() {
		narrowing += fmt.Sprintf(" whose labels match %q", s.selector.String())
		saved = slices.DeleteFunc(saved, func(m fieldwarden.Manifest) bool { return !s.selector.Matches(tree.Labels(m.Object)) })
	}
	var missing []string
	for _, target := range wanted {
		// With no server to ask, a kind with no objects cannot be told from a misspelled one.
		if !slices.ContainsFunc(saved, func(m fieldwarden.Manifest) bool { return isTarget(m, target) }) {
			missing = append(missing, target)
		}
	}
	chosen = slices.DeleteFunc(saved, func(m fieldwarden.Manifest) bool {
		return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(target string) bool { return isTarget(m, target) })
	})
	if len(chosen) == 0 || len(missing) > 0 {
		return nil, errors.New("the input holds no " + cmp.Or(strings.Join(missing, " and no "), "object") + narrowing)
	}
	return chosen, nil
}

// isTarget matches TYPE or TYPE/NAME with no server to ask for a kind's names.
func isTarget(object fieldwarden.Manifest, target string) bool {
	kind := object.GroupVersionKind()
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	typeName, name, named := strings.Cut(target, "/")
	typeName, group, _ := strings.Cut(strings.ToLower(typeName), ".")
	return (!named || name == object.GetName()) && (group == "" || group == kind.Group || group == kind.Version+"."+kind.Group) &&
		(typeName == plural.Resource || typeName == singular.Resource || kinds.ShortName(typeName) == kind.Kind)
}
