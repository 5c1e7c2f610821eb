package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fieldwarden/fieldwarden/inspect"
)

// clustersAtOnce bounds the memory that the scan of a large fleet takes.
const clustersAtOnce = 32

// fleet holds the flags that scan several clusters, and that compare with an earlier scan.
type fleet struct {
	contexts    []string
	allContexts bool
	baseline    string
}

func (f *fleet) fleetFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVar(&f.contexts, "contexts", nil, "scan the kubeconfig contexts `A,B` in parallel, and print one report")
	flags.BoolVar(&f.allContexts, "all-contexts", false, "scan every context of the kubeconfig")
	flags.StringVar(&f.baseline, "baseline", "", "fail only on what is not in `FILE`, an earlier report from -o json")
	complete(command, "contexts", cobra.NoFileCompletions)
	complete(command, "baseline", cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt))
}

func (f *fleet) isFleet() bool { return f.allContexts || len(f.contexts) > 0 }

// oneClusterFlags name one cluster, or hold a credential that must not be sent to the others.
var oneClusterFlags = []string{"context", "cluster", "server", "user", "token", "username", "password", "client-certificate", "client-key"}

func (f *fleet) checkFleet(command *cobra.Command) error {
	flags := command.Flags()
	switch {
	case flags.Changed("contexts") && (len(f.contexts) == 0 || slices.Contains(f.contexts, "")):
		return usagef("--contexts needs names, as in --contexts staging,prod")
	case f.allContexts && len(f.contexts) > 0:
		return usagef("give --contexts or --all-contexts, not both")
	}
	if i := slices.IndexFunc(oneClusterFlags, flags.Changed); i >= 0 && f.isFleet() {
		return usagef("--%s is for one cluster, so it cannot be combined with --contexts or --all-contexts", oneClusterFlags[i])
	}
	return nil
}

// names returns the contexts to scan, each once.
func (f *fleet) names(a *app) (names []string, err error) {
	kubeconfig, err := a.loader().RawConfig()
	if err != nil {
		return nil, a.kubeconfigError(err)
	}
	if len(kubeconfig.Contexts) == 0 {
		return nil, errors.New("the kubeconfig has no contexts")
	}
	if f.allContexts {
		return slices.Sorted(maps.Keys(kubeconfig.Contexts)), nil
	}
	for _, name := range f.contexts {
		if kubeconfig.Contexts[name] == nil {
			return nil, fmt.Errorf("the kubeconfig has no context %q", name)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// scanClusters makes a call for the one cluster, or for each of a fleet side by side. The report
// is nil if there is none to show. The error names each cluster that failed.
func scanClusters[R any](
	a *app, f fleet, s selecting, args []string,
	merge func([]inspect.ClusterResult[R]) *R, call func(*inspect.Client, inspect.Selection) (*R, error),
) (*R, error) {
	progress := a.progress()
	defer progress.Stop()
	if !f.isFleet() {
		client, selection, err := a.inspector(s, args, progress)
		if err != nil {
			return nil, err
		}
		return call(client, selection)
	}
	if _, err := s.selection(args); err != nil {
		return nil, err
	}
	names, err := f.names(a)
	if err != nil {
		return nil, err
	}
	results, problems := make([]inspect.ClusterResult[R], len(names)), make([]error, len(names))
	var scans errgroup.Group
	var done atomic.Int64
	scans.SetLimit(clustersAtOnce)
	for i, name := range names {
		scans.Go(func() error {
			one := *a
			one.overrides.CurrentContext, one.loaded = name, nil
			client, selection, err := one.inspector(s, args, nil)
			if err == nil {
				results[i].Report, err = call(client, selection)
			}
			results[i].Name, results[i].Err = name, err
			if err != nil {
				problems[i] = fmt.Errorf("the cluster %s: %w", name, err)
			}
			progress.Update("clusters", int(done.Add(1)), len(names))
			return nil
		})
	}
	_ = scans.Wait() // Each result holds its own error.
	return merge(results), errors.Join(problems...)
}
