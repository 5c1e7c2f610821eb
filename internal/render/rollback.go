package render

import (
	"fmt"
	"io"
)

// Rollback writes what was undone after a run had failed, and what could not be.
func Rollback(w io.Writer, style Style, run Run) {
	if run.Rollback == nil {
		return
	}
	rollback := Run{Plan: run.Rollback}
	fmt.Fprintf(w, "\n%s\n", style.Bold("Rolling back:"))
	Outcomes(w, style, rollback)
	Problems(w, style, rollback)
	for _, warning := range Warnings(rollback.Plan) {
		fmt.Fprintln(w, "warning: "+Safe(warning))
	}
	fmt.Fprintln(w, "Rollback: "+Summary(rollback))
}
