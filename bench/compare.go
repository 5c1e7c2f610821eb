package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
)

// option is one way in which a tool can be asked to cope with a fault.
type option struct {
	// label names it in the table; the tool's plain apply has none.
	label string
	// flags follow the tool's apply, unless command stands in for it.
	flags, command []string
}

// outcome is what came of an option. The one with the lowest harm is the tool's best.
type outcome struct {
	text string
	harm int
}

// compare puts each tool through each fault with every option that it has for it, and
// prints the best that each achieved.
func compare(ctx context.Context, args []string) error {
	var chosen toolFlags
	flags := flag.NewFlagSet("bench compare", flag.ContinueOnError)
	chosen.register(flags)
	page := flags.String("table", "", "write the table into this Markdown file, between its compare markers")
	if err := flags.Parse(args); err != nil {
		return err
	}
	return inLab(ctx, chosen, func(l *lab) error {
		var text strings.Builder
		text.WriteString("| |")
		for _, t := range l.tools {
			text.WriteString(" " + t.title + " |")
		}
		text.WriteString("\n|---|" + strings.Repeat("---|", len(l.tools)) + "\n")
		for _, f := range faults() {
			text.WriteString("| " + f.title + " |")
			for _, t := range l.tools {
				cell, err := l.best(ctx, t, f)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", f.title, t.name, err)
				}
				text.WriteString(" " + cell + " |")
			}
			text.WriteString("\n")
		}
		text.WriteString("\nEach tool ran with its best option for the job. " + l.versions() + ".\n")
		fmt.Print(&text)
		return writeBetween(*page, "compare", text.String())
	})
}

func (l *lab) best(ctx context.Context, t *tool, f fault) (string, error) {
	var best outcome
	for i, o := range append([]option{{}}, f.options[t.name]...) {
		j, err := l.newJob(ctx, nil)
		if err != nil {
			return "", err
		}
		trial := &trial{lab: l, tool: t, job: j}
		got := f.run(trial, o)
		if trial.err != nil {
			return "", trial.err
		}
		if o.label != "" {
			got.text = o.label + " " + got.text
		}
		log.Printf("%s: %s: %s", f.title, t.name, got.text)
		if i == 0 || got.harm < best.harm {
			best = got
		}
	}
	return best.text, nil
}

// trial is one tool in one namespace. It keeps the first error of setting the scene.
type trial struct {
	*lab
	tool *tool
	job  job
	err  error
}

func (t *trial) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// kubectl plays the other managers, and reads the result.
func (t *trial) kubectl(stdin string, args ...string) string {
	output, err := t.server.TryKubectl(stdin, append(args, "-n", t.job.namespace)...)
	t.fail(err)
	return output
}

func (t *trial) live(object string) string {
	return t.kubectl("", "get", object, "-o", "json", "--show-managed-fields")
}

// deploy returns the tool's own failure, which is a result and not an error of ours.
func (t *trial) deploy(manifests string, o option) error {
	t.fail(t.job.write([]byte(manifests)))
	args := o.command
	if args == nil {
		args = slices.Concat(t.tool.apply, o.flags)
	}
	if output, err := t.command(t.tool.path, t.tool.arguments(t.job, args)...).CombinedOutput(); err != nil {
		log.Printf("  %s %s: %.300s", t.tool.name, strings.Join(args, " "), strings.Join(strings.Fields(string(output)), " "))
		return fmt.Errorf("%s: %w: %s", t.tool.name, err, output)
	}
	return nil
}
