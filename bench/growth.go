package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A move is one command of the growth benchmark. The moves follow each other on the same objects.
type move struct {
	title, line string
	// revision is what the manifests hold. If edit is set, a person first applies that revision.
	revision, edit int
}

// In a line, IN stands for the manifests and their policy, and ALL for their objects in the cluster.
func moves() []move {
	return []move{
		{title: "apply, all new", line: "apply IN"},
		{title: "apply, no change", line: "apply IN"},
		{title: "diff", line: "diff IN", revision: 1},
		{title: "apply, all changed", line: "apply IN --backup BACKUP", revision: 1},
		{title: "restore", line: "restore BACKUP"},
		{title: "drift", line: "drift -f FILE", edit: 2},
		{title: "drift -A", line: "drift ALL"},
		{title: "blame", line: "blame KINDS ALL"},
		{title: "audit", line: "audit ALL -o html"},
		{title: "hold", line: "hold FIRST --for 1h --reason growth"},
		{title: "drift, held", line: "drift -f FILE -o json"},
		{title: "diff, held", line: "diff IN --revert"},
		{title: "hold --release", line: "hold FIRST --release"},
		{title: "revert", line: "revert -f FILE --backup BACKUP2"},
		{title: "apply, refused", line: "apply IN", edit: 3},
		{title: "apply --revert", line: "apply IN --revert"},
		{title: "transfer", line: "transfer KINDS ALL --from kubectl --to other", edit: 4},
		{title: "apply --take-over", line: "apply IN --take-over other"},
		{title: "repair", line: "repair ALL"},
		{title: "delete", line: "delete --set growth"},
	}
}

// growth measures the CPU time of each command at one size and at ten times that, in each dimension.
func growth(ctx context.Context, args []string) error {
	chosen := toolFlags{names: us}
	flags := flag.NewFlagSet("bench growth", flag.ContinueOnError)
	flags.StringVar(&chosen.fieldwarden, "fieldwarden", "", "a fieldwarden program to use in place of building one")
	names := flags.String("dimensions", "keys,items,managers,objects,rules,kinds,namespaces", "what to grow")
	page := flags.String("table", "", "write the table into this Markdown file, between its growth markers")
	if err := flags.Parse(args); err != nil {
		return err
	}
	grown, err := choose(dimensions(), *names, func(d dimension) string { return d.name })
	if err != nil {
		return err
	}
	return inLab(ctx, chosen, func(l *lab) error {
		lines := []string{"| Command |", "|---|"}
		for _, m := range moves() {
			lines = append(lines, "| "+m.title+" |")
		}
		for _, d := range grown {
			small, err := l.playMoves(ctx, d, d.size)
			if err != nil {
				return err
			}
			large, err := l.playMoves(ctx, d, 10*d.size)
			if err != nil {
				return err
			}
			lines[0] += fmt.Sprintf(" %s %s |", grouped(10*d.size), d.name)
			lines[1] += "--:|"
			for i := range small {
				lines[2+i] += fmt.Sprintf(" %.1f× (%.2f s) |", float64(large[i])/float64(small[i]), large[i].Seconds())
			}
		}
		table := strings.Join(lines, "\n") + "\n"
		fmt.Print(table)
		return writeBetween(*page, "growth", table)
	})
}

// playMoves returns the CPU time of each move.
func (l *lab) playMoves(ctx context.Context, d dimension, size int) (times []time.Duration, err error) {
	j, err := l.newJob(ctx, nil)
	if err != nil {
		return nil, err
	}
	words, err := l.prepareGrowth(ctx, j, d, size)
	if err != nil {
		return nil, err
	}
	for i, m := range moves() {
		if m.edit > 0 {
			if err := applyAs(ctx, j, "kubectl", d.manifests(size, m.edit)); err != nil {
				return nil, err
			}
		}
		if err := j.write([]byte(d.manifests(size, m.revision))); err != nil {
			return nil, err
		}
		cmd := l.command(l.tools[0].path, append(strings.Fields(words.Replace(m.line)), "--kubeconfig", j.kubeconfig)...)
		// The exit codes 1 and 3 are for differences and refusals.
		if output, err := cmd.CombinedOutput(); err != nil && !slices.Contains([]int{1, 3}, cmd.ProcessState.ExitCode()) {
			return nil, fmt.Errorf("%s with %d %s: %w\n%.2000s", m.title, size, d.name, err, output)
		}
		times = append(times, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		log.Printf("%6d %-10s %-18s %s, exit code %d", size, d.name, m.title, seconds(times[i]), cmd.ProcessState.ExitCode())
		if i == 0 && d.sharers {
			if err := addManagers(ctx, j, size); err != nil {
				return nil, err
			}
		}
	}
	return times, nil
}

// prepareGrowth sets up what the manifests need, and returns what the words of a move stand for.
func (l *lab) prepareGrowth(ctx context.Context, j job, d dimension, size int) (*strings.Replacer, error) {
	where := " --default-namespace " + j.namespace
	if d.before != nil {
		if err := applyAs(ctx, j, "before", d.before(size)); err != nil {
			return nil, err
		}
	}
	in := "--set growth --prune -f " + j.file() + where
	if d.rules != nil {
		policy := filepath.Join(j.chart, "policy.yaml")
		if err := os.WriteFile(policy, []byte("apiVersion: fieldwarden.io/v1\nkind: Policy\nrules:\n"+d.rules(size)), 0o600); err != nil {
			return nil, err
		}
		in += " --policy " + policy
	}
	objects, err := objectsIn([]byte(d.manifests(size, 0)), j.namespace)
	if err != nil {
		return nil, err
	}
	probes := listsOf(objects)
	for _, list := range probes {
		discovery, _, _ := strings.Cut(list.path, "/namespaces/")
		probes = append(probes, bareRequest{method: http.MethodGet, path: discovery})
	}
	if err := eventually(ctx, j, probes); err != nil {
		return nil, fmt.Errorf("waiting for the kinds to be served: %w", err)
	}
	var kinds []string
	for _, o := range objects {
		kinds = append(kinds, o.resource)
	}
	return strings.NewReplacer(
		"KINDS", strings.Join(slices.Compact(kinds), ","), "IN", in, "FILE", j.file()+where, "ALL", "-A -l growth=x",
		"FIRST", kinds[0]+"/c0 -n "+objects[0].namespace, "BACKUP", filepath.Join(j.chart, "backup"), "--set growth", "--set growth"+where,
	), nil
}

// addManagers gives the ConfigMap c0 so many keys, each applied by a manager of its own. It writes
// their entries itself, because the server's time for that many applies grows with their square.
func addManagers(ctx context.Context, j job, n int) error {
	for _, operation := range []string{
		`{"op":"add","path":"/data/k%d","value":"v"},`,
		`{"op":"add","path":"/metadata/managedFields/-","value":{"manager":"manager-%[1]d","operation":"Apply","apiVersion":"v1",` +
			`"fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:k%[1]d":{}}}}},`,
	} {
		patch := bareRequest{
			method: http.MethodPatch, path: "/api/v1/namespaces/" + j.namespace + "/configmaps/c0?fieldManager=filler",
			body: []byte("[" + strings.TrimSuffix(repeat(n, operation), ",") + "]"), patchType: types.JSONPatchType,
		}
		if err := sendAll(ctx, j, []bareRequest{patch}); err != nil {
			return err
		}
	}
	return nil
}

// applyAs forces manifests onto the cluster under a manager's name.
func applyAs(ctx context.Context, j job, manager, manifests string) error {
	objects, err := objectsIn([]byte(manifests), j.namespace)
	if err != nil {
		return err
	}
	return sendAll(ctx, j, appliesOf(objects, "force=true&fieldManager="+manager))
}
