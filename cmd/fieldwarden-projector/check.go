package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/fieldwarden/fieldwarden/projection"
)

// errHarmful ends a check that has printed what the switch would lose.
var errHarmful = errors.New("the switch is not safe: the lines above say why")

// checkFile prints what the file serves. With a kubeconfig, it also prints what a switch to it would change.
func (o *options) checkFile(ctx context.Context, out io.Writer, file projection.File) error {
	for _, kind := range file.Kinds {
		fmt.Fprintf(out, "%s.%s is a view of %s\n", kind.View.Names.Plural, kind.View.Group, kind.Backing.Resource.GroupResource())
	}
	for _, note := range file.Notes {
		fmt.Fprintln(out, "note:", note)
	}
	kubeconfig := o.server.CoreAPI.CoreAPIKubeconfigPath
	if kubeconfig == "" || len(file.Kinds) == 0 || (file.Faults != nil && !o.keepGoing) {
		return file.Faults
	}
	cluster, err := clusterConfig(kubeconfig)
	if err != nil {
		return errors.Join(file.Faults, err)
	}
	comparison, err := projection.Compare(ctx, cluster, file.Kinds)
	if err != nil {
		return errors.Join(file.Faults, err)
	}
	printComparison(out, comparison)
	if !comparison.Harmless() {
		return cmp.Or(file.Faults, errHarmful)
	}
	return file.Faults
}

func printComparison(out io.Writer, c projection.Comparison) {
	for _, resource := range c.New {
		fmt.Fprintf(out, "%s is not served now, so there is nothing to compare\n", resource)
	}
	for _, resource := range c.Dropped {
		fmt.Fprintf(out, "%s would be gone: the cluster serves it now in the same API version, but the projection file does not list it\n", resource)
	}
	for _, d := range c.Differences {
		fmt.Fprintln(out, describe(d))
	}
	collected := 0
	for _, d := range c.Dependents {
		if d.Collected {
			collected++
			fmt.Fprintf(out, "%s would be collected: it would lose its owner %s\n", d.Ref, d.Owner)
		} else {
			fmt.Fprintf(out, "%s would lose its owner %s, but has another\n", d.Ref, d.Owner)
		}
	}
	for _, gap := range c.Gaps {
		fmt.Fprintf(out, "could not search for dependents in %q\n", gap)
	}
	fmt.Fprintf(out, "Objects compared: %d. Differences: %d. Dependents that would be collected: %d. Nothing was written.\n",
		c.Objects, len(c.Differences), collected)
	if len(c.Dependents) > 0 {
		fmt.Fprintln(out, "If each view has the same uid as its backing object today, set backing.sameUID: true.")
	}
}

func describe(d projection.Difference) string {
	switch {
	case d.Path == "":
		return fmt.Sprintf("%s %s", d.Ref, d.Change)
	case d.Now != "" && d.Then != "":
		return fmt.Sprintf("%s: %s %s from %s to %s", d.Ref, d.Path, d.Change, d.Now, d.Then)
	case d.Now != "" || d.Then != "":
		return fmt.Sprintf("%s: %s %s (%s)", d.Ref, d.Path, d.Change, d.Now+d.Then)
	}
	return fmt.Sprintf("%s: %s %s", d.Ref, d.Path, d.Change)
}
