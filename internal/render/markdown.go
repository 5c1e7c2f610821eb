package render

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// commentSize is a little under the 65,536 characters of a GitHub comment.
	commentSize = 60_000
	// blockSize keeps one large object from crowding out the rest.
	blockSize = 12_000
	// smallestBlock is the least room that is worth the start of a diff.
	smallestBlock = 1_000
	// openBlocks is how many diffs are few enough to show unfolded.
	openBlocks = 5
	// longestFence is well below the length at which GitHub's parser stops
	// counting a fence's backticks.
	longestFence = 64
)

// Markdown writes a preview for a pull request's comment, and cuts it to fit in one. The
// list of the changed objects gets its room before any diff does. All text of users and
// servers is inside code, where nothing is markup.
func Markdown(w io.Writer, style Style, run Run) {
	style.Color = false
	steps := writing(run)
	problems := section("Problems", blockSize, written(style, func(p page) {
		for _, message := range run.Errors {
			fmt.Fprintf(p.out, "error: %s\n\n", strings.Join(SafeLines(message), "\n"))
		}
		Problems(p.out, style, run)
		Proceed(p.out, style, run)
	}))
	var b strings.Builder
	b.WriteString("### fieldwarden diff\n\n" + strings.TrimPrefix(Summary(run), "Nothing was changed: ") + "\n")
	room := func() int { return min(blockSize, max(commentSize-b.Len(), smallestBlock)) }
	listRoom := commentSize - b.Len() - len(problems)
	b.WriteString(section("Changes", listRoom, changeList(style, run, listRoom)) + problems)
	b.WriteString(section("Drift that stays", room(), written(style, func(p page) { p.drift(run.Steps) })))
	b.WriteString(section("Warnings", room(), written(style, func(p page) {
		for _, warning := range Warnings(run.Plan) {
			fmt.Fprintln(p.out, Safe(warning))
		}
	})))
	slices.SortStableFunc(steps, func(a, b plan.Step) int { return diffRank(a) - diffRank(b) })
	for i, step := range steps {
		if commentSize-b.Len() < smallestBlock {
			fmt.Fprintf(&b, "\nThe diffs of %s do not fit in a comment.\n", phrase.Count(len(steps)-i, "more object"))
			break
		}
		b.WriteString(details(style, step, len(steps) <= openBlocks, room()))
	}
	fmt.Fprint(w, b.String())
}

// written returns what write puts on a page.
func written(style Style, write func(page)) string {
	var b strings.Builder
	write(page{style, &b})
	return b.String()
}

func section(title string, room int, body string) string {
	if body == "" {
		return ""
	}
	return "\n#### " + title + "\n\n" + fenced("text", body, room)
}

// changeList names each object that changes, with its reasons. If that does not fit, it gives
// only the names, several to a line, and first those of the objects that are deleted.
func changeList(style Style, run Run, room int) string {
	steps := writing(run)
	kept := written(style, func(p page) { p.kept(run.Steps) })
	full := written(style, func(p page) {
		for _, step := range steps {
			p.outcome(verbs[step.Action].future, step)
		}
	})
	if len(full)+len(kept) <= room {
		return full + kept
	}
	const namesInALine = 20
	var b strings.Builder
	for _, verb := range []string{"delete", "recreate", "change", "create"} {
		names := map[string][]string{}
		for _, step := range steps {
			if verbs[step.Action].future == verb {
				group := strings.TrimSuffix(step.Object.String(), "/"+step.Object.Name)
				names[group] = append(names[group], step.Object.Name)
			}
		}
		for _, group := range slices.Sorted(maps.Keys(names)) {
			for line := range slices.Chunk(names[group], namesInALine) {
				page{style, &b}.heading(style.Bold, verb, Safe(group+": "+strings.Join(line, " ")))
			}
		}
	}
	return b.String() + kept
}

// diffRank orders the diffs by how much a reviewer needs them: what runs pods first, and CRDs last.
func diffRank(step plan.Step) int {
	if step.Object.Kind == "CustomResourceDefinition" {
		return 2
	}
	if object := cmp.Or(step.After, step.Before); object != nil {
		for _, field := range [][]string{{"spec", "template"}, {"spec", "jobTemplate"}, {"spec", "containers"}} {
			if _, found, _ := unstructured.NestedFieldNoCopy(object.Object, field...); found {
				return 0
			}
		}
	}
	return 1
}

func writing(run Run) (steps []plan.Step) {
	for _, step := range run.Steps {
		if step.Action.Writes() && !stopped(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// details returns the diff of a step and its changes of owner, in about room bytes.
func details(style Style, step plan.Step, open bool, room int) string {
	var b strings.Builder
	tag := "<details>"
	if open {
		tag = "<details open>"
	}
	fmt.Fprintf(&b, "\n%s<summary>%s <code>%s</code></summary>\n\n",
		tag, verbs[step.Action].future, html.EscapeString(Safe(step.Object.String())))
	if lines := unified(step); lines != nil {
		b.WriteString(fenced("diff", strings.Join(lines, "\n"), room) + "\n")
	}
	if len(step.Transfers) > 0 {
		owners := written(style, func(p page) { p.transfers(step) })
		b.WriteString(fenced("text", owners, max(room-b.Len(), smallestBlock)) + "\n")
	}
	return b.String() + "</details>\n"
}

// fenced returns a code block whose fence the body cannot close. It cuts a body that is longer than room.
func fenced(language, body string, room int) string {
	body = strings.TrimRight(body, "\n")
	if len(body) > room {
		end := max(strings.LastIndexByte(body[:room], '\n'), 0)
		body = body[:end] + "\n… and " + phrase.Count(max(strings.Count(body[end:], "\n"), 1), "more line")
	}
	longest, run := 2, 0
	for _, c := range []byte(body) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	if longest > longestFence {
		body, longest = strings.ReplaceAll(body, "`", "ˋ"), 2
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + body + "\n" + fence + "\n"
}
