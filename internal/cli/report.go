package cli

import (
	"bufio"
	"errors"
	"fmt"
	"slices"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/render"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A result is what a call of the library returned, and how to show it.
type result struct {
	plan *plan.Plan
	err  error
	// objects is how many the call was given, if that is known.
	objects int
	// piped says that they came through a pipe.
	piped bool

	format string
	// preview says that the call was not meant to write.
	preview bool
	// inFull shows the changes as a diff.
	inFull bool
	// onlyWrites leaves unchanged objects out of a list of names.
	onlyWrites bool
	// diff makes changes the exit code, and keeps all else off stdout.
	diff bool
	// owners says that only owners change, and lists their fields.
	owners bool
}

// report prints a result, and returns the error for its exit code.
func (a *app) report(r result) error {
	run := render.Run{Plan: r.plan, Preview: r.preview, Command: a.commandLine, Piped: r.piped}
	if run.Plan == nil {
		run.Plan = &plan.Plan{}
	}
	if run.Steps == nil {
		run.Steps = []plan.Step{}
	}
	for _, err := range separate(r.err) {
		if !ofOneStep(err) {
			run.Errors = append(run.Errors, err.Error())
			run.Unchecked = max(r.objects-fromManifests(run.Steps), 0)
		}
	}
	a.warn(render.Warnings(run.Plan)...)
	printErr := a.printResult(r, run)
	if run.Troubled() {
		a.printTrouble(run)
	}
	switch {
	case printErr != nil:
		return fmt.Errorf("printing the result: %w\n%s", printErr, render.Summary(run))
	case len(run.Errors) > 0 || run.Rollback != nil || slices.ContainsFunc(run.Steps, func(step plan.Step) bool { return step.Failure != nil }):
		return exitError
	case run.Troubled():
		return exitRefused
	case r.diff && run.Writes():
		return exitFound
	}
	return nil
}

// fromManifests counts the steps other than those of a set's parent and of pruning.
func fromManifests(steps []plan.Step) (n int) {
	for _, step := range steps {
		if step.Source.File != "" {
			n++
		}
	}
	return n
}

// ofOneStep reports whether a step of the plan tells of err already.
func ofOneStep(err error) bool {
	_, refused := errors.AsType[*fieldwarden.RefusedError](err)
	_, failed := errors.AsType[*fieldwarden.FailedError](err)
	return refused || failed
}

func (a *app) printResult(r result, run render.Run) error {
	out, style := bufio.NewWriter(a.stdout), a.style(a.stdout)
	switch r.format {
	case "json":
		return render.JSON(a.stdout, run)
	case "name":
		render.Names(out, run, r.onlyWrites)
	case "markdown":
		render.Markdown(out, style, run)
	default:
		switch {
		case r.inFull:
			render.Diff(out, style, run)
		case r.owners:
			render.Handovers(out, style, run)
		default:
			render.Outcomes(out, style, run)
		}
		if !run.Troubled() {
			return a.printSummary(out, r, run)
		}
	}
	return out.Flush()
}

// printSummary closes the text of a run that went well. The stdout of a diff
// with nothing to report stays empty, as scripts expect of a diff.
func (a *app) printSummary(out *bufio.Writer, r result, run render.Run) error {
	if !r.diff {
		fmt.Fprintln(out, render.Summary(run))
		return out.Flush()
	}
	err := out.Flush()
	fmt.Fprintln(a.stderr, render.Summary(run))
	return err
}

func (a *app) printTrouble(run render.Run) {
	out, style := bufio.NewWriter(a.stderr), a.style(a.stderr)
	render.Problems(out, style, run)
	_ = out.Flush() // A failed write to stderr has nowhere to be reported.
	for _, message := range run.Errors {
		a.printError(errors.New(message))
	}
	fmt.Fprintln(a.stderr, render.Summary(run))
	render.Rollback(a.stderr, style, run)
	render.Proceed(a.stderr, style, run)
}
