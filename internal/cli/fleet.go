package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
	flags.StringSliceVar(&f.contexts, "contexts", nil, "scan the kubeconfig's contexts `A,B` side by side, for one report")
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
		return usagef("--%s is for one cluster, so it does not go with --contexts or --all-contexts", oneClusterFlags[i])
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

// longestBaseline is far above the report of a large fleet.
const longestBaseline = 256 << 20

// readBaseline reads --baseline, if it is given. A report of the command has the key.
func (f *fleet) readBaseline(command, key string, report any) error {
	if f.baseline == "" {
		return nil
	}
	file, err := os.Open(f.baseline)
	if err != nil {
		return fmt.Errorf("reading the baseline: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator)), longestBaseline+1))
	var keys map[string]json.RawMessage
	switch {
	case err != nil:
	case len(text) > longestBaseline:
		err = fmt.Errorf("it is larger than the limit of %d MiB", longestBaseline>>20)
	default:
		err = json.Unmarshal(text, &keys)
	}
	switch {
	case err != nil:
	case keys[key] == nil:
		err = fmt.Errorf("it has no key %q", key)
	case (keys["clusters"] != nil) != f.isFleet():
		err = errors.New("only one of it and this run is of several contexts, so none of its rows would match")
	default:
		err = json.Unmarshal(text, report)
	}
	if err != nil {
		return fmt.Errorf("the baseline %s: %w\nit must be a report from \"%s -o json\", saved as UTF-8", f.baseline, err, command)
	}
	return nil
}
