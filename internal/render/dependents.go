package render

import (
	"fmt"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

// dependentNotes are the sentences about what goes with a step's object.
func dependentNotes(dependents *plan.Dependents) (lines []string) {
	const shown = 8
	if dependents == nil {
		return nil
	}
	var counts []string
	for _, kind := range dependents.Kinds {
		counts = append(counts, fmt.Sprintf("%d %s", kind.Count, kind.Kind))
	}
	if counts != nil {
		lines = append(lines, "deleted with it: "+strings.Join(counts, ", "))
	}
	for _, ref := range dependents.Data {
		lines = append(lines, "data that is deleted with it: "+ref.String())
	}
	if dependents.Unlisted != nil {
		lines = append(lines, "it may have more dependents, of kinds that could not be listed: "+phrase.First(shown, dependents.Unlisted))
	}
	return lines
}
