package render

import (
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// commentSize is a little under the 65,536 characters of a GitHub comment.
	commentSize = 60_000
	// blockSize keeps one large object from crowding out the rest.
	blockSize = 12_000
	// openBlocks is how many diffs are few enough to show unfolded.
	openBlocks = 5
	// longestFence is well below the length at which GitHub's parser stops
	// counting a fence's backticks.
	longestFence = 64
)

// Markdown writes a preview for a pull request's comment, and cuts it to fit in
// one. All text of users and servers is inside code, where nothing is markup.
func Markdown(w io.Writer, style Style, run Run) {
	style.Color = false
	text := func(write func(page)) string {
		var b strings.Builder
		write(page{style, &b})
		return b.String()
	}
	sections := []string{"### fieldwarden diff\n\n" + strings.TrimPrefix(Summary(run), "Nothing was changed: ") + "\n"}
	add := func(title, body string) {
		if body != "" {
			sections = append(sections, "#### "+title+"\n\n"+fenced("text", body))
		}
	}
	add("Problems", text(func(p page) {
		for _, message := range run.Errors {
			fmt.Fprintf(p.out, "error: %s\n\n", strings.Join(SafeLines(message), "\n"))
		}
		Problems(p.out, style, run)
		Proceed(p.out, style, run)
	}))
	add("Changes", text(func(p page) {
		for _, step := range writing(run) {
			p.outcome(verbs[step.Action].future, step)
		}
		p.kept(run.Steps)
	}))
	add("Drift that stays", text(func(p page) { p.drift(run.Steps) }))
	add("Warnings", text(func(p page) {
		for _, warning := range Warnings(run.Plan) {
			fmt.Fprintln(p.out, Safe(warning))
		}
	}))
	size, _ := io.WriteString(w, strings.Join(sections, "\n")) // The caller's buffer keeps any error.
	steps := writing(run)
	for i, step := range steps {
		block := details(step, len(steps) <= openBlocks, text(func(p page) {
			if len(step.Transfers) > 0 {
				p.transfers(step)
			}
		}))
		size += len(block)
		if size > commentSize {
			fmt.Fprintf(w, "\nThe diffs of %s do not fit in a comment.\n", phrase.Count(len(steps)-i, "more object"))
			return
		}
		fmt.Fprint(w, block)
	}
}

func writing(run Run) (steps []plan.Step) {
	for _, step := range run.Steps {
		if step.Action.Writes() && !stopped(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

func details(step plan.Step, open bool, owners string) string {
	var b strings.Builder
	tag := "<details>"
	if open {
		tag = "<details open>"
	}
	fmt.Fprintf(&b, "\n%s<summary>%s <code>%s</code></summary>\n\n",
		tag, verbs[step.Action].future, html.EscapeString(Safe(step.Object.String())))
	if lines := unified(step); lines != nil {
		b.WriteString(fenced("diff", strings.Join(lines, "\n")) + "\n")
	}
	if owners != "" {
		b.WriteString(fenced("text", owners) + "\n")
	}
	return b.String() + "</details>\n"
}

// fenced returns a code block whose fence the body cannot close.
func fenced(language, body string) string {
	body = strings.TrimRight(body, "\n")
	if len(body) > blockSize {
		end := max(strings.LastIndexByte(body[:blockSize], '\n'), 0)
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
