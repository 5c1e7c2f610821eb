package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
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
			if f.runsFieldwarden && l.fieldwarden() == nil {
				continue
			}
			cells, err := l.row(ctx, f)
			if err != nil {
				return err
			}
			text.WriteString("| " + f.title + " | " + strings.Join(cells, " | ") + " |\n")
		}
		text.WriteString("\nEach tool ran with its best option for the job. " + l.versions() + ".\n")
		fmt.Print(&text)
		return writeBetween(*page, "compare", text.String())
	})
}

// fieldwarden returns our own tool, or nil if it was not chosen.
func (l *lab) fieldwarden() *tool {
	if i := slices.IndexFunc(l.tools, func(t *tool) bool { return t.name == us }); i >= 0 {
		return l.tools[i]
	}
	return nil
}

func (l *lab) row(ctx context.Context, f fault) (cells []string, err error) {
	// The other rows compare whole objects, which the controllers would keep changing.
	if f.needsControllers {
		server, err := testserver.Launch(ctx, testserver.Options{ControllerManager: true})
		if err != nil {
			return nil, err
		}
		defer server.Stop()
		l = &lab{server: server, tools: l.tools, dir: l.dir}
	}
	for _, t := range l.tools {
		cell, err := l.best(ctx, t, f)
		if err != nil {
			return nil, fmt.Errorf("%s, %s: %w", f.title, t.name, err)
		}
		cells = append(cells, cell)
	}
	return cells, nil
}

func (l *lab) best(ctx context.Context, t *tool, f fault) (string, error) {
	var plain, best outcome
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
		if i == 0 {
			plain, best = got, got
		} else if got.harm < best.harm {
			best = got
		}
	}
	if f.showsDefault && best != plain {
		return plain.text + "; " + best.text, nil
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
	_, err := t.run(t.tool, t.tool.arguments(t.job, args)...)
	return err
}

// run returns what a tool printed, and its failure.
func (t *trial) run(program *tool, args ...string) (string, error) {
	output, err := t.command(program.path, args...).CombinedOutput()
	if err != nil {
		log.Printf("  %s %s: %.300s", program.name, args[0], strings.Join(strings.Fields(string(output)), " "))
		return string(output), fmt.Errorf("%s: %w: %s", program.name, err, output)
	}
	return string(output), nil
}

// data reads the ConfigMap of [configMap].
func (t *trial) data() map[string]string {
	var live struct{ Data map[string]string }
	t.fail(json.Unmarshal([]byte(t.live(settings)), &live))
	return live.Data
}

// patch changes that ConfigMap's data as another manager.
func (t *trial) patch(manager, data string) {
	t.kubectl("", "patch", settings, "--field-manager", manager, "-p", `{"data": {`+data+`}}`)
}
