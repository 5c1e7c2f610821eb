package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
)

// audit times an audit and a scan for drift beside the kubectl get that would fetch
// the same objects for a script. The commands take turns.
func audit(ctx context.Context, args []string) error {
	chosen := toolFlags{names: us + "," + kubectl}
	flags := flag.NewFlagSet("bench audit", flag.ContinueOnError)
	flags.StringVar(&chosen.fieldwarden, "fieldwarden", "", "a fieldwarden program to use in place of building one")
	objects := flags.Int("objects", 10000, "the number of objects")
	rounds := flags.Int("rounds", 5, "the turns that each command takes")
	page := flags.String("table", "", "write the table into this Markdown file, between its audit markers")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || *objects < 1 || *rounds < 1 {
		return fmt.Errorf("cannot run %q: see -h", args)
	}
	return inLab(ctx, chosen, func(l *lab) error {
		where, err := l.fillForAudit(ctx, *objects)
		if err != nil {
			return err
		}
		commands := []struct {
			title string
			args  []string
			row
		}{
			{"kubectl get -o json --show-managed-fields", []string{"get", "deploy,svc,cm,secret,sa", "-o", "json", "--show-managed-fields"}, row{tool: l.tools[1]}},
			{"fieldwarden drift -A", []string{"drift", "-A"}, row{tool: l.tools[0]}},
			{"fieldwarden audit", []string{"audit", "--fail-on=never"}, row{tool: l.tools[0]}},
			{"fieldwarden audit -o html", []string{"audit", "--fail-on=never", "-o", "html"}, row{tool: l.tools[0]}},
		}
		for range *rounds {
			for i, c := range commands {
				s, err := l.time(ctx, c.tool, slices.Concat(c.args, where))
				if err != nil {
					return err
				}
				commands[i].samples = append(commands[i].samples, s)
			}
		}
		base, _, _ := commands[0].summary()
		var table strings.Builder
		fmt.Fprintf(&table, "| %s objects | Time | Range | Of kubectl's | Memory | Requests |\n|---|--:|--:|--:|--:|--:|\n", grouped(*objects))
		for _, c := range commands {
			typical, fastest, slowest := c.summary()
			fmt.Fprintf(&table, "| `%s` | %s | %s to %s | %.2f | %s | %d |\n", c.title, seconds(typical.Time), seconds(fastest), seconds(slowest),
				typical.Time.Seconds()/base.Time.Seconds(), mebibytes(typical.Memory), typical.Requests)
		}
		fmt.Print(table.String())
		return writeBetween(*page, "audit", table.String())
	})
}

// fillForAudit deploys the workload, and has a second manager apply a twentieth
// of it, so that there is something to find. It returns the flags that say where.
func (l *lab) fillForAudit(ctx context.Context, objects int) (where []string, err error) {
	log.Printf("creating %s objects", grouped(objects))
	j, err := l.newJob(ctx, workload(objects, 0))
	if err != nil {
		return nil, err
	}
	ours, rivalled := l.tools[0], max(objects/changeEvery, 1)
	if _, err := l.measure(ctx, ours, j, ours.apply); err != nil {
		return nil, err
	}
	if err := j.write(workload(rivalled, 0)); err != nil {
		return nil, err
	}
	if _, err := l.measure(ctx, l.tools[1], j, []string{"apply", "--server-side", "--force-conflicts"}); err != nil {
		return nil, err
	}
	where = []string{"-n", j.namespace, "--kubeconfig", j.kubeconfig}
	output, err := l.command(ours.path, append([]string{"audit", "--fail-on=never", "-o", "json"}, where...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("the audit failed: %w", err)
	}
	var report struct {
		Objects  int
		Findings []json.RawMessage
	}
	if err := json.Unmarshal(output, &report); err != nil {
		return nil, err
	}
	if report.Objects != objects || len(report.Findings) < rivalled {
		return nil, fmt.Errorf("the audit saw %d of %d objects, with %d findings for %d", report.Objects, objects, len(report.Findings), rivalled)
	}
	return where, nil
}
