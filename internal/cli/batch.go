package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A batch holds the flags of a command that works on many objects.
type batch struct {
	input
	options    fieldwarden.Options
	policyFile string
	selector   selectorValue
	output     *choice
	dryRun     bool
	// deletes says that the command does, with no --prune of a set.
	deletes bool
}

// runFlags adds the flags that every command that writes has.
func (b *batch) runFlags(command *cobra.Command, formats ...string) {
	flags := command.Flags()
	flags.BoolVar(&b.options.KeepGoing, "keep-going", false, "write the other objects even if some are refused or fail")
	flags.IntVar(&b.options.Concurrency, "concurrency", 32, "send at most `N` requests at a time")
	complete(command, "concurrency", cobra.NoFileCompletions)
	defaultNamespaceFlag(command, &b.options.Namespace)
	b.output = outputFlag(command, formats...)
}

// selectionFlags adds the flags that say which objects a command is about.
func (a *app) selectionFlags(command *cobra.Command, b *batch) {
	b.addFlags(command)
	selectorFlag(command, &b.selector)
	flags := command.Flags()
	flags.StringVar(&b.policyFile, "policy", "", "read per-object rules from the policy `FILE`")
	flags.StringVar(&b.options.Set, "set", "",
		"track the objects in the ApplySet `NAME`, which is stored in a Secret; use configmap/NAME for a ConfigMap")
	b.deleteDataFlag(command)
	complete(command, "set", a.completeSets)
}

func (b *batch) deleteDataFlag(command *cobra.Command) {
	command.Flags().BoolVar(&b.options.DeleteData, "delete-data", false,
		"also delete namespaces, CRDs, volumes and claims, and the objects that own them")
}

// writeFlags adds the flags that only matter when something is stored.
func (b *batch) writeFlags(command *cobra.Command, waitsFor string) {
	flags := command.Flags()
	dryRunFlag(command, &b.dryRun)
	flags.StringVar(&b.options.Backup, "backup", "", "save each object to `FILE`, which must be new, before changing or deleting it")
	flags.BoolVar(&b.options.Wait, "wait", false, "wait until "+waitsFor)
	flags.DurationVar(&b.options.Timeout, "timeout", 5*time.Minute,
		"wait at most `DURATION` for --wait, and for the finalizers of deleted objects")
	complete(command, "timeout", cobra.NoFileCompletions)
}

// check finds the mistakes in the flags, and finishes the options.
func (b *batch) check(command *cobra.Command) error {
	if err := checkNoneIsEmpty(command); err != nil {
		return err
	}
	switch {
	case b.options.Concurrency < 1:
		return usagef("--concurrency must be 1 or more")
	case b.options.Prune && b.options.Set == "":
		return usagef("--prune needs --set NAME, which records what earlier runs applied")
	case b.options.Namespace != "" && command.Flags().Changed("namespace"):
		return usagef("give -n or --default-namespace, not both: -n allows one namespace, and --default-namespace allows any")
	case b.options.AllowEmpty && !b.options.Prune:
		return usagef("--allow-empty needs --prune")
	case b.options.Timeout < 0:
		return usagef("--timeout cannot be negative")
	}
	// A run that deletes may wait for finalizers.
	if command.Flags().Changed("timeout") && !b.options.Wait && !b.options.Prune && !b.deletes {
		return usagef("--timeout needs --wait; to limit each request, use --request-timeout")
	}
	b.options.Selector = b.selector.Selector
	b.guardPrune()
	return checkIgnore(b.options.Ignore)
}

// checkIgnore finds a bad path before any file is read. New checks options and makes
// no request, and its error starts with "ignore:".
func checkIgnore(paths []string) error {
	if _, err := fieldwarden.New(&rest.Config{}, fieldwarden.Options{FieldManager: "fieldwarden", Ignore: paths}); err != nil {
		return usagef("--%w", err)
	}
	return nil
}

// A call is one use of the library.
type call func(ctx context.Context, client *fieldwarden.Client) (*plan.Plan, error)

// call connects, and shows progress while do runs.
func (a *app) call(ctx context.Context, options fieldwarden.Options, do call) (*plan.Plan, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	if options.Namespace == "" { // Otherwise --default-namespace has set it.
		if options.Namespace, options.EnforceNamespace, err = a.namespace(); err != nil {
			return nil, err
		}
	}
	progress := a.progress()
	defer progress.Stop()
	options.CacheDir = a.cacheDir()
	options.Progress = func(p fieldwarden.Progress) { progress.Update(string(p.Phase), p.Done, p.Total, p.Pending...) }
	client, err := fieldwarden.New(config, options)
	if err != nil {
		return nil, err
	}
	return do(ctx, client)
}

// An operation is a call of the library on the objects of some manifests.
type operation func(ctx context.Context, client *fieldwarden.Client, preview bool, objects []runtime.Object) (*plan.Plan, error)

// runBatch reads the manifests and the policy, and operates on them. If some
// cannot be read it only previews the rest, so that one report has every problem.
func (a *app) runBatch(command *cobra.Command, b *batch, r result, operate operation) error {
	if err := b.check(command); err != nil {
		return err
	}
	ctx := command.Context()
	var objects []runtime.Object
	var policyErr, readErr error
	if b.policyFile != "" {
		b.options.Rules, policyErr = fieldwarden.ReadPolicy(b.policyFile)
	}
	if b.given() {
		objects, readErr = a.read(ctx, b.input, b.policyFile)
	}
	r.format, r.piped = b.output.value, b.piped()
	if readErr != nil {
		// What an unread manifest holds would look as if it had left the set.
		b.options.Prune = false
	}
	refs := refsOf(objects) // The objects themselves may be collected once the run has normalized them.
	// Without its policy, an object would be checked against the wrong rules.
	if policyErr == nil && (readErr == nil || len(objects) > 0) {
		r.plan, r.err = a.call(ctx, b.options, func(ctx context.Context, client *fieldwarden.Client) (*plan.Plan, error) {
			return operate(ctx, client, r.preview || readErr != nil, objects)
		})
	}
	if !b.selector.given() && (r.err != nil || policyErr != nil) {
		r.objects = sets.New(refs...).Len() // Manifests may repeat an object.
	}
	r.err = errors.Join(policyErr, readErr, r.err)
	return a.report(r)
}
