package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/plan"
)

// A Run is a plan, with what it takes to report on it.
type Run struct {
	*plan.Plan
	// Errors are those that belong to no step, such as a file that does not parse.
	Errors []string `json:"errors,omitempty"`
	// Preview says that the run was not meant to write.
	Preview bool `json:"-"`
	// Unchecked counts the objects that the run ended too early to decide on.
	Unchecked int `json:"-"`
	// Command returns the command line of the run, with more flags.
	Command func(more []plan.Remedy) string `json:"-"`
	// Piped says that the command is not whole without what was piped into it.
	Piped bool `json:"-"`
}

// Troubled reports whether anything was refused or went wrong.
func (r Run) Troubled() bool { return len(r.Errors) > 0 || slices.ContainsFunc(r.Steps, stopped) }

func stopped(step plan.Step) bool { return step.Refusal != nil || step.Failure != nil }

// verbs name each action that writes: before, and after.
var verbs = map[plan.Action]struct{ future, past string }{
	plan.Create:   {"create", "created"},
	plan.Apply:    {"change", "changed"},
	plan.Rewrite:  {"change", "changed"},
	plan.Recreate: {"recreate", "recreated"},
	plan.Delete:   {"delete", "deleted"},
}

// A page writes blocks: a label, a heading, and details indented below it.
type page struct {
	Style
	out io.Writer
}

const labelWidth = 9

func (p page) heading(paint func(string) string, label, text string) {
	fmt.Fprintf(p.out, "%s%s%s\n", paint(label), strings.Repeat(" ", max(labelWidth-len(label), 1)), text)
}

// detail writes one line that is already safe.
func (p page) detail(text string) { fmt.Fprintf(p.out, "%*s%s\n", labelWidth, "", text) }

// message writes lines that are not safe yet.
func (p page) message(text string) {
	for _, line := range SafeLines(text) {
		p.detail(line)
	}
}

func (p page) blank() { fmt.Fprintln(p.out) }

// object names a step's object, and where its manifest is.
func (p page) object(step plan.Step) string {
	name := p.Bold(Safe(step.Object.String()))
	if step.Source.File == "" {
		return name
	}
	return name + "  " + p.Dim("("+Safe(step.Source.String())+")")
}

func (p page) manager(manager plan.Manager) string {
	text := Safe(manager.String())
	if age := Age(p.Now, manager.Time); age != "" {
		text += ", last write " + age
	}
	if manager.Writer != nil {
		text += ", " + writer(manager.Writer)
	}
	return text
}

func (p page) remedies(purpose string, remedies []plan.Remedy) {
	if len(remedies) > 0 {
		p.detail(purpose + ": " + p.Bold(Flags(remedies)))
	}
}

// Flags returns remedies as they are typed, each once.
func Flags(remedies []plan.Remedy) string {
	var flags []string
	seen := map[plan.Remedy]bool{}
	for _, remedy := range remedies {
		if !seen[remedy] {
			seen[remedy], flags = true, append(flags, remedy.String())
		}
	}
	return strings.Join(flags, " ")
}

// shortValue returns a field's JSON, cut to fit on a line.
func shortValue(value []byte) string {
	const longest = 120
	if value == nil {
		return "(absent)"
	}
	if runes := []rune(string(value)); len(runes) > longest {
		return Safe(string(runes[:longest])) + fmt.Sprintf("… (%d bytes)", len(value))
	}
	return Safe(string(value))
}

// Outcomes writes a line for each object that was written, or in a preview would
// be, with the reasons for it. Then it lists what was kept, and the drift.
func Outcomes(w io.Writer, style Style, run Run) {
	p := page{style, w}
	for _, step := range run.Steps {
		switch {
		case step.Outcome == plan.Written:
			p.outcome(cmp.Or(verbs[step.Action].past, "written"), step)
		case step.Outcome == plan.Unknown:
			p.heading(p.Yellow, "unknown", p.Bold(Safe(step.Object.String())))
			p.detail("a write was sent, but no answer came")
		case run.Preview && step.Action.Writes() && !stopped(step):
			p.outcome(verbs[step.Action].future, step)
		}
	}
	p.kept(run.Steps)
	p.drift(run.Steps)
}

func (p page) paintOf(action plan.Action) func(string) string {
	switch action {
	case plan.Create:
		return p.Green
	case plan.Delete, plan.Recreate:
		return p.Red
	default:
		return p.Cyan
	}
}

func (p page) outcome(verb string, step plan.Step) {
	p.heading(p.paintOf(step.Action), verb, Safe(step.Object.String()))
	p.reasons(step)
}

func (p page) reasons(step plan.Step) {
	for _, note := range notes(step) {
		p.message(note)
	}
}

// notes are the sentences that explain a step.
func notes(step plan.Step) (lines []string) {
	for _, reason := range step.Reasons {
		lines = append(lines, reason.Rule+": "+reason.Message)
	}
	lines = append(lines, dependentNotes(step.Dependents)...)
	if step.WaitsFor != nil {
		lines = append(lines, "not checked by the server yet: it needs "+step.WaitsFor.String())
	}
	if step.SavedTo != "" {
		lines = append(lines, "the old object is saved in "+step.SavedTo)
	}
	return lines
}

func (p page) kept(steps []plan.Step) {
	for _, step := range steps {
		if step.Action == plan.Keep {
			p.heading(p.Yellow, "kept", Safe(step.Object.String()))
			for _, reason := range step.Reasons {
				p.message(reason.Message)
			}
		}
	}
}

func (p page) drift(steps []plan.Step) {
	for _, step := range steps {
		if len(step.Drift) == 0 {
			continue
		}
		p.heading(p.Yellow, "drift", p.object(step))
		var remedies []plan.Remedy
		for _, drift := range step.Drift {
			by := "owned by nobody"
			if drift.Manager != nil {
				by = "set by " + p.manager(*drift.Manager)
			}
			p.detail(Safe(drift.Path) + ": " + shortValue(drift.Value) + "  " + p.Dim(by))
			if drift.Remedy.Flag != "" {
				remedies = append(remedies, drift.Remedy)
			}
		}
		p.remedies("to remove it", remedies)
	}
}

// Names writes kind.group/name for each object that is as the run meant it to
// be, as kubectl's -o name does. With onlyWrites it leaves out unchanged ones.
func Names(w io.Writer, run Run, onlyWrites bool) {
	for _, step := range run.Steps {
		planned := run.Preview && step.Action.Writes() && !stopped(step)
		if planned || step.Outcome == plan.Written || step.Action == plan.Unchanged && !onlyWrites {
			kind := strings.ToLower(step.Object.GroupVersionKind().GroupKind().String())
			fmt.Fprintln(w, Safe(kind+"/"+step.Object.Name))
		}
	}
}

// Warnings returns the warnings of a plan. One that several objects share is
// given once.
func Warnings(result *plan.Plan) []string {
	var texts []string
	objects := map[string][]plan.Ref{}
	for _, step := range result.Steps {
		for _, text := range step.Warnings {
			if objects[text] == nil {
				texts = append(texts, text)
			}
			objects[text] = append(objects[text], step.Object)
		}
	}
	warnings := slices.Clone(result.Warnings)
	for _, text := range texts {
		subject := Safe(objects[text][0].String())
		if more := len(objects[text]) - 1; more > 0 {
			subject += fmt.Sprintf(" and %d more", more)
		}
		warnings = append(warnings, subject+": "+text)
	}
	return warnings
}
