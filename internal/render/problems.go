package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/fieldwarden/fieldwarden/plan"
)

// Problems writes a block for each step that was refused or failed. Objects of
// one owner share a block, and so do objects that failed in the same words.
func Problems(w io.Writer, style Style, run Run) {
	p := page{style, w}
	for _, steps := range groupProblems(run.Steps) {
		switch refusal := steps[0].Refusal; {
		case refusal == nil:
			p.failed(steps)
		case len(steps) > 1 && aboutOwner(refusal):
			p.refusedTogether(steps)
		default:
			p.refused(steps[0])
		}
		p.blank()
	}
}

// groupProblems returns refusals, then failures, in the order of the plan.
func groupProblems(steps []plan.Step) [][]plan.Step {
	var refusals, failures [][]plan.Step
	positions := map[string]int{}
	add := func(groups *[][]plan.Step, step plan.Step, key ...any) {
		text := fmt.Sprintf("%q", key)
		i, seen := positions[text]
		if !seen || len(key) == 0 {
			i, *groups = len(*groups), append(*groups, nil)
			positions[text] = i
		}
		(*groups)[i] = append((*groups)[i], step)
	}
	for _, step := range steps {
		switch refusal, failure := step.Refusal, step.Failure; {
		case refusal != nil && aboutOwner(refusal):
			add(&refusals, step, refusal.Owner.Type, refusal.Owner.Name)
		case refusal != nil && refusal.Reason == plan.OtherCluster:
			add(&refusals, step, refusal.Reason) // The first stands for the whole backup.
		case refusal != nil:
			add(&refusals, step)
		case failure != nil:
			add(&failures, step, failure.Reason, failure.Message, failure.Hints, failure.Remedies, step.SavedTo,
				failure.Removes, failure.Changes)
		}
	}
	return append(refusals, failures...)
}

// aboutOwner reports whether all that a refusal says is whose the object is.
func aboutOwner(refusal *plan.Refusal) bool {
	return refusal.Owner != nil && len(refusal.Conflicts) == 0 && strings.HasSuffix(refusal.Message, refusal.Owner.Evidence)
}

func (p page) refused(step plan.Step) {
	refusal := step.Refusal
	p.heading(p.Yellow, "refused", p.object(step))
	if aboutOwner(refusal) {
		p.detail(Safe(refusal.Message) + p.since(*refusal.Owner))
	} else {
		p.message(refusal.Message)
	}
	for _, conflict := range refusal.Conflicts {
		p.detail(p.Bold(Safe(conflict.Path)) + " is owned by " + p.manager(conflict.Manager))
		live, wanted := contrast(conflict.Live, conflict.Wanted)
		p.detail("  live:     " + p.Red(live))
		p.detail("  manifest: " + p.Green(wanted))
	}
	purpose := "to proceed"
	if refusal.Reason == plan.Foreign {
		purpose = "to make it yours"
	}
	p.remedies(purpose, refusal.Remedies)
	p.effects("  which would remove ", "  which would change ", refusal.Removes, refusal.Changes)
}

// effects lists what suggested flags would do. Each line starts with one of two leads.
func (p page) effects(removal, change string, removes []string, changes []plan.Change) {
	for _, path := range removes {
		p.detail(removal + Safe(path))
	}
	for _, c := range changes {
		before, after := contrast(c.Before, c.After)
		p.detail(change + Safe(c.Path) + " from " + before + " to " + after)
	}
}

// contrast is shortValue for two values, cut so that their difference shows.
func contrast(a, b []byte) (string, string) {
	const lead = 40
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same <= 2*lead {
		return shortValue(a), shortValue(b)
	}
	from := same - lead
	for !utf8.RuneStart(a[from]) && from < same {
		from++
	}
	return "…" + shortValue(a[from:]), "…" + shortValue(b[from:])
}

func (p page) refusedTogether(steps []plan.Step) {
	p.heading(p.Yellow, "refused", fmt.Sprintf("%d objects that belong to %s", len(steps), p.Bold(ownerName(*steps[0].Refusal.Owner))))
	var remedies []plan.Remedy
	for _, step := range steps {
		owner := *step.Refusal.Owner
		subject := Safe(ownerName(owner))
		if owner.Type == plan.SetOwner {
			subject = "the set" // Its id is too long to repeat.
		}
		p.detail(p.object(step) + "  " + subject + " " + Safe(owner.Evidence) + p.since(owner))
		p.effects("  would lose ", "  would change ", step.Refusal.Removes, step.Refusal.Changes)
		remedies = append(remedies, step.Refusal.Remedies...)
	}
	p.remedies("to make them yours", remedies)
}

func ownerName(owner plan.Owner) string {
	if owner.Type == plan.SetOwner {
		return fmt.Sprintf("the set %q", owner.Name)
	}
	return fmt.Sprintf("%q", owner.Name)
}

// since dates an owner's evidence, which may tell of a deed or of a state.
func (p page) since(owner plan.Owner) string {
	age := Age(p.Now, owner.Time)
	switch verb, _, _ := strings.Cut(owner.Evidence, " "); {
	case age == "":
		return ""
	case verb == "applied" || verb == "wrote":
		return " " + age
	}
	return " (last write " + age + ")"
}

var failureLabels = map[plan.FailureReason]string{plan.Invalid: "invalid", plan.Denied: "denied", plan.NotReady: "unready"}

func failureLabel(failure *plan.Failure) string {
	return cmp.Or(failureLabels[failure.Reason], "failed")
}

func (p page) failed(steps []plan.Step) {
	failure := steps[0].Failure
	p.heading(p.Red, failureLabel(failure), p.object(steps[0]))
	for _, step := range steps[1:] {
		p.detail(p.object(step))
	}
	p.message(failure.Message)
	for _, hint := range failure.Hints {
		p.message(hint)
	}
	if saved := steps[0].SavedTo; saved != "" && !strings.Contains(failure.Message+strings.Join(failure.Hints, ""), saved) {
		p.message("the old object is saved in " + saved)
	}
	purpose := "to proceed"
	if len(failure.Managers) > 0 {
		purpose = "to remove it"
	}
	p.remedies(purpose, failure.Remedies)
	p.effects("  which would remove ", "  which would change ", failure.Removes, failure.Changes)
}

// Proceed writes the command line that gives every consent that the run lacked.
// It writes nothing if no flag would help.
func Proceed(w io.Writer, style Style, run Run) {
	var remedies []plan.Remedy
	enough := len(run.Errors) == 0
	for _, step := range run.Steps {
		var own []plan.Remedy
		switch {
		case step.Refusal != nil:
			own = step.Refusal.Remedies
		case step.Failure != nil:
			own = step.Failure.Remedies
		default:
			continue
		}
		remedies, enough = append(remedies, own...), enough && len(own) > 0
	}
	if len(remedies) == 0 || run.Command == nil {
		return
	}
	lead := "To proceed"
	if !enough {
		lead += ", once the other problems are fixed"
	}
	if run.Piped {
		lead += ", pipe the same input to"
	}
	fmt.Fprintf(w, "%s:\n  %s\n", lead, style.Bold(run.Command(remedies)))
}
