package batch

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/plan"
)

// ApplyOrRollBack is [Apply], and restores the run's backup if the run fails after its
// first write. A run with no Backup gets one, which is removed unless it is still needed.
func ApplyOrRollBack(ctx context.Context, c *cluster.Cluster, inputs []Input, options Options) Report {
	temporary := options.Backup == ""
	if temporary {
		var err error
		if options.Backup, err = backup.Temporary(options.RecreateDir); err != nil {
			return Report{Err: fmt.Errorf("starting the backup for a rollback: %w", err)}
		}
	}
	// A run never adds to an earlier run's backup, and must not undo that run.
	if info, err := os.Stat(options.Backup); err == nil && info.Size() > 0 {
		return Apply(ctx, c, inputs, options)
	}
	report := Apply(ctx, c, inputs, options)
	// The backup of a run that has written no object is empty.
	wrote := slices.ContainsFunc(report.Plan.Steps, func(step plan.Step) bool {
		return step.Outcome != plan.NotWritten && (options.Set == nil || step.Object != options.Set.Parent || step.Action == plan.Create)
	})
	needed := wrote && report.troubled()
	// Whoever interrupts a run wants it to stop writing.
	if needed && ctx.Err() == nil {
		file := options.Backup
		options.Backup, options.Selector, options.Wait, options.KeepGoing = "", nil, false, true
		rollback := Restore(ctx, c, file, RestoreOptions{Prune: true, OtherCluster: true}, options)
		report.Rollback, report.Plan.Rollback, options.Backup = &rollback, &rollback.Plan, file
		needed = rollback.troubled()
	}
	if needed {
		report.Plan.Warnings = append(report.Plan.Warnings,
			fmt.Sprintf("the rollback is incomplete; to finish it, run \"restore --prune\" with the backup %s", options.Backup))
	} else if temporary {
		if err := os.Remove(options.Backup); err != nil {
			report.Plan.Warnings = append(report.Plan.Warnings, err.Error())
		}
	}
	return report
}

func (r Report) troubled() bool {
	return r.Err != nil || slices.ContainsFunc(r.Plan.Steps, func(step plan.Step) bool { return step.Refusal != nil || step.Failure != nil })
}
