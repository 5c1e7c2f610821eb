package render

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Diff writes a unified diff of each step that writes, then the changes of
// ownership, then what is kept and the drift that stays.
func Diff(w io.Writer, style Style, run Run) {
	p := page{style, w}
	for _, step := range run.Steps {
		if !step.Action.Writes() || stopped(step) {
			continue
		}
		p.heading(p.paintOf(step.Action), verbs[step.Action].future, p.object(step))
		p.reasons(step)
		for i, line := range unified(step) {
			fmt.Fprintln(w, p.diffLine(i, line))
		}
		p.blank()
	}
	for _, step := range run.Steps {
		if len(step.Transfers) > 0 && !stopped(step) {
			p.transfers(step)
			p.blank()
		}
	}
	p.kept(run.Steps)
	p.drift(run.Steps)
}

func (p page) diffLine(i int, line string) string {
	const headerLines = 2
	switch {
	case i < headerLines:
		return p.Bold(line)
	case strings.HasPrefix(line, "@@"):
		return p.Cyan(line)
	case strings.HasPrefix(line, "+"):
		return p.Green(line)
	case strings.HasPrefix(line, "-"):
		return p.Red(line)
	}
	return line
}

// unified returns the safe lines of a step's diff; none if only owners change.
func unified(step plan.Step) []string {
	label := func(side string, object *unstructured.Unstructured) string {
		if object == nil {
			return "/dev/null"
		}
		return side + "/" + Safe(step.Object.String())
	}
	before := diffYAML(step.Before)
	edits := lineEdits(before, diffYAML(step.After))
	text, err := udiff.ToUnified(label("live", step.Before), label("planned", step.After), before, edits, udiff.DefaultContextLines)
	if err != nil {
		return []string{"# cannot be shown: " + Safe(err.Error())}
	}
	if text == "" {
		return nil
	}
	return SafeLines(text)
}

func diffYAML(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(encoder.Encode(object.Object), encoder.Close()); err != nil {
		return "# cannot be shown: " + err.Error() + "\n"
	}
	return b.String()
}

func (p page) transfers(step plan.Step) {
	p.heading(p.Cyan, "owners", p.object(step))
	for _, transfer := range step.Transfers {
		p.detail(Safe(describeTransfer(transfer)) + ":")
		for _, path := range transfer.Paths {
			p.detail("  " + Safe(path))
		}
	}
}

func describeTransfer(transfer plan.Transfer) string {
	fields := phrase.Count(len(transfer.Paths), "field")
	switch {
	case transfer.From == nil:
		return fmt.Sprintf("%q becomes the owner of %s", transfer.To, fields)
	case transfer.To == "":
		return fmt.Sprintf("%s loses %s", transfer.From, fields)
	}
	return fmt.Sprintf("%s from %s to %q", fields, transfer.From, transfer.To)
}
