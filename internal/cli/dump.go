package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/manifest"
	"github.com/fieldwarden/fieldwarden/plan"
)

// dumpFlags adds the flags that read saved objects in place of a cluster's. A
// folder is read with those inside it, as a support bundle needs.
func dumpFlags(command *cobra.Command, in *input) {
	flags := command.Flags()
	flags.StringArrayVarP(&in.files, "filename", "f", nil, "read saved objects, with no cluster, from a `FILE`, a folder or - for stdin (repeatable)")
	flags.BoolVarP(&in.recursive, "recursive", "R", true, "also read the folders inside a folder")
	complete(command, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
}

// readDump returns the saved objects that the arguments, -n and -l choose.
func (a *app) readDump(ctx context.Context, in input, s selecting, args []string) ([]inspect.Input, error) {
	wanted, err := targets(args)
	if err != nil {
		return nil, err
	}
	live, err := untilCancelled(ctx, func() (manifest.Live, error) {
		return manifest.ReadLive(manifest.Sources{Paths: in.paths(), Recursive: in.recursive, Selector: s.selector, Stdin: a.stdin})
	})
	for _, skipped := range live.Skipped {
		a.warn("passed over " + skipped.Error())
	}
	if err != nil {
		return nil, err
	}
	namespace := a.overrides.Context.Namespace
	var inputs []inspect.Input
	unmatched := slices.Clone(wanted)
	for _, m := range live.Objects {
		ref := plan.RefOf(m.Object)
		names := func(target string) bool { return isTarget(ref, target) }
		inNamespace := s.allNamespaces || namespace == "" || ref.Namespace == namespace || ref.Namespace == "" && len(wanted) > 0
		if inNamespace && (len(wanted) == 0 || slices.ContainsFunc(wanted, names)) {
			inputs = append(inputs, inspect.Input{Object: m.Object, Source: plan.Source{File: m.File, Line: m.Line}})
			unmatched = slices.DeleteFunc(unmatched, names)
		}
	}
	switch {
	case len(unmatched) > 0:
		return nil, fmt.Errorf("the input holds no %s", strings.Join(unmatched, " and no "))
	case len(inputs) == 0:
		return nil, errors.New("the input holds no object in the namespace " + namespace)
	}
	return inputs, nil
}

// isTarget matches TYPE or TYPE/NAME with no server to ask for a kind's names.
func isTarget(object plan.Ref, target string) bool {
	kind := object.GroupVersionKind()
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	typeName, name, named := strings.Cut(target, "/")
	typeName, group, _ := strings.Cut(strings.ToLower(typeName), ".")
	return (!named || name == object.Name) && (group == "" || group == kind.Group || group == kind.Version+"."+kind.Group) &&
		(typeName == plural.Resource || typeName == singular.Resource || kinds.ShortName(typeName) == kind.Kind)
}
