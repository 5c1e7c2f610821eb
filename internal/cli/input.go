package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/manifest"
	"github.com/fieldwarden/fieldwarden/plan"
)

// input holds the flags that say where the manifests are.
type input struct {
	files     []string
	recursive bool
	kustomize string
	empty     manifest.Emptiness
}

func (in *input) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVarP(&in.files, "filename", "f", nil, "a `FILE` or folder of manifests, or - for stdin (repeatable)")
	flags.BoolVarP(&in.recursive, "recursive", "R", false, "also read subfolders")
	flags.StringVarP(&in.kustomize, "kustomize", "k", "", "build the kustomization in `DIR`")
	complete(command, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	complete(command, "kustomize", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

func (in *input) given() bool { return len(in.files) > 0 || in.kustomize != "" }

// paths splits -f at commas, as kubectl does, unless a file has that very name.
func (in *input) paths() (paths []string) {
	for _, value := range in.files {
		if _, err := os.Stat(value); err == nil || strings.Contains(value, "://") {
			paths = append(paths, value)
		} else {
			paths = append(paths, strings.Split(value, ",")...)
		}
	}
	return paths
}

// piped reports whether some input can be read only once: stdin, or a shell's <(...).
func (in *input) piped() bool {
	return slices.ContainsFunc(in.paths(), func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || err == nil && info.Mode()&os.ModeNamedPipe != 0
	})
}

// read returns the manifests that can be read, beside the problems of the rest.
// It leaves out the policy file, which often sits among them.
func (a *app) read(ctx context.Context, in input, policyFile string) ([]runtime.Object, error) {
	manifests, err := untilCancelled(ctx, func() ([]manifest.Manifest, error) {
		return manifest.Read(manifest.Sources{
			Paths: in.paths(), Recursive: in.recursive, Kustomize: in.kustomize, Stdin: a.stdin, Empty: in.empty, ReadOnly: true,
		})
	})
	objects := make([]fieldwarden.Manifest, len(manifests))
	for i, m := range manifests {
		objects[i] = fieldwarden.Manifest{Unstructured: m.Object, Source: plan.Source{File: m.File, Line: m.Line}}
	}
	return fieldwarden.Objects(objects), manifest.WithoutProblemsOf(policyFile, err)
}

func refsOf(objects []runtime.Object) []plan.Ref {
	refs := make([]plan.Ref, 0, len(objects))
	for _, object := range objects {
		if m, ok := object.(fieldwarden.Manifest); ok {
			refs = append(refs, plan.Ref{APIVersion: m.GetAPIVersion(), Kind: m.GetKind(), Namespace: m.GetNamespace(), Name: m.GetName()})
		}
	}
	return refs
}

// untilCancelled leaves read behind when the context ends: nothing can cancel a
// read of stdin.
func untilCancelled[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case err := <-done:
		return value, err
	}
}
