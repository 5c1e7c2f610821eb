package batch

import (
	"context"
	"slices"

	"github.com/fieldwarden/fieldwarden/plan"
)

// A Report is what became of a run.
type Report struct {
	Plan plan.Plan
	// Causes holds, for each step, the error behind its Failure.
	Causes []error
	// Err is what ended the whole run, if anything did.
	Err error
	// Rollback is the restore that followed a failure, if one did.
	Rollback *Report
}

// report gathers the steps that have been decided. A set's parent has one only if it
// is written, or stops the run.
func (r *run) report(tasks []*Task, set *setRun) Report {
	if set != nil && set.parent.Step.Action != plan.Unchanged {
		tasks = append(slices.Clip(tasks), set.parent)
	}
	report := Report{Plan: plan.Plan{Steps: make([]plan.Step, 0, len(tasks)), Warnings: r.warnings}, Err: context.Cause(r.ctx)}
	for _, t := range tasks {
		if t.undecided() {
			continue
		}
		step := t.Step
		step.Object, step.Source, step.Warnings = t.Ref, t.Source, slices.Concat(t.warnings, step.Warnings)
		report.Plan.Steps, report.Causes = append(report.Plan.Steps, step), append(report.Causes, t.Cause)
	}
	return report
}
