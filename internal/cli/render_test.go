package cli

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/render"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestTheClosingLineCountsEveryObjectOnce(t *testing.T) {
	failure := &plan.Failure{Reason: plan.Errored}
	run := render.Run{Errors: []string{"no answer"}, Unchecked: 3, Plan: &plan.Plan{Steps: []plan.Step{
		{Action: plan.Create, Outcome: plan.Written},
		{Action: plan.Recreate, Outcome: plan.Written, Failure: failure},
		{Action: plan.Apply, Outcome: plan.Unknown, Failure: failure},
		{Action: plan.Apply, Outcome: plan.NotWritten, Failure: failure},
		{Action: plan.Delete, Outcome: plan.NotWritten},
		{Action: plan.Unchanged, Outcome: plan.NotWritten},
	}}}
	want := "Written: 1 created, 1 recreated. Of those, 1 then failed. " +
		"Not written: 1 failed, 1 ready, 3 not checked, 1 unchanged. Unknown: 1 sent with no answer."
	if got := render.Summary(run); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func markdownOf(count int, name, value string) string {
	run := render.Run{Plan: &plan.Plan{}, Preview: true}
	for i := range count {
		run.Steps = append(run.Steps, plan.Step{
			Object: plan.Ref{Kind: "ConfigMap", Name: fmt.Sprint(name, i)}, Action: plan.Create,
			After: &unstructured.Unstructured{Object: map[string]any{"data": value}},
		})
	}
	var b strings.Builder
	render.Markdown(&b, render.Style{}, run)
	return b.String()
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	page := markdownOf(1, "<b>", "a\n````\n# heading\n")
	if !strings.Contains(page, "\n`````diff\n") || !strings.Contains(page, "<code>ConfigMap/&lt;b&gt;0</code>") {
		t.Errorf("a value can close its fence, or a name is markup:\n%s", page)
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	page := markdownOf(2000, "app", strings.Repeat("line\n", 100))
	if len(page) > 65536 || !strings.Contains(page, "2000 to create") || !strings.HasSuffix(page, "do not fit in a comment.\n") {
		t.Errorf("the page has %d bytes, and ends in %q", len(page), page[len(page)-80:])
	}
}

func TestAConflictShowsWhereTwoLongValuesDiffer(t *testing.T) {
	common := strings.Repeat("é", 500)
	var b strings.Builder
	render.Problems(&b, render.Style{}, render.Run{Plan: &plan.Plan{Steps: []plan.Step{{Refusal: &plan.Refusal{
		Conflicts: []plan.Conflict{{Live: []byte(`"` + common + `red"`), Wanted: []byte(`"` + common + `blue"`)}},
	}}}}})
	if text := b.String(); !strings.Contains(text, `éred"`) || !strings.Contains(text, `éblue"`) || len(text) > 400 {
		t.Error(text)
	}
}

func TestMarkdownListsEveryObjectAndShowsWorkloadsBeforeCRDs(t *testing.T) {
	run := render.Run{Plan: &plan.Plan{}, Preview: true}
	add := func(kind, name string, spec map[string]any) {
		run.Steps = append(run.Steps, plan.Step{
			Object: plan.Ref{Kind: kind, Namespace: "a-long-namespace", Name: name}, Action: plan.Create,
			After: &unstructured.Unstructured{Object: map[string]any{"spec": spec}},
		})
	}
	for i := range 2000 {
		add("CustomResourceDefinition", fmt.Sprintf("crd-%04d", i), map[string]any{"versions": strings.Repeat("line\n", 2000)})
	}
	add("Deployment", "web", map[string]any{"template": "new-image"})
	var b strings.Builder
	render.Markdown(&b, render.Style{}, run)
	list, diffs, _ := strings.Cut(b.String(), "<details>")
	for _, step := range run.Steps {
		if !strings.Contains(list, step.Object.Name) {
			t.Fatalf("the list lacks %s", step.Object)
		}
	}
	if first, _, _ := strings.Cut(diffs, "</details>"); b.Len() > 65536 || !strings.Contains(first, "new-image") {
		t.Errorf("the page has %d bytes, and its first diff is %.200s", b.Len(), first)
	}
}

func TestADiffOfManySmallChangesShowsOnlyThose(t *testing.T) {
	const blocks = 1000
	var before, after []any
	for i := range blocks {
		block := []any{"a", "b", "c", "d", "e", "f", "g", "h", "i", fmt.Sprint("j", i%7)}
		before, after = append(before, block...), append(append(after, block...), "added")
	}
	var b strings.Builder
	render.Diff(&b, render.Style{}, render.Run{Plan: &plan.Plan{Steps: []plan.Step{{
		Action: plan.Apply,
		Before: &unstructured.Unstructured{Object: map[string]any{"spec": before}},
		After:  &unstructured.Unstructured{Object: map[string]any{"spec": after}},
	}}}})
	if added, removed := strings.Count(b.String(), "\n+- "), strings.Count(b.String(), "\n-- "); added != blocks || removed != 0 {
		t.Errorf("the diff adds %d lines and removes %d", added, removed)
	}
}
