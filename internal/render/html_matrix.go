package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
)

// What the picture of overlaps has room for. The busiest are shown.
const (
	matrixPairs = 20
	matrixKinds = 12
)

// A matrixView has a row for each pair of managers, and a column for each kind.
type matrixView struct {
	Kinds []string
	Rows  []matrixRow
	// Omitted counts the overlaps that did not fit.
	Omitted int
}

type matrixRow struct {
	Managers [2]managerView
	Cells    []matrixCell
}

// A matrixCell is a disc, whose area grows with the logarithm of Objects.
type matrixCell struct {
	Kind, Title      string
	Objects, CoOwned int
	Radius           string
}

func newMatrix(overlaps []inspect.Overlap, hues map[string]int) matrixView {
	pairs := busiest(overlaps, matrixPairs, func(o inspect.Overlap) [2]string { return o.Managers })
	kinds := busiest(overlaps, matrixKinds, func(o inspect.Overlap) string { return o.Kind })
	m := matrixView{Rows: make([]matrixRow, len(pairs))}
	for _, kind := range kinds {
		name, _, _ := strings.Cut(kind, ".")
		m.Kinds = append(m.Kinds, Safe(name))
	}
	for i, pair := range pairs {
		m.Rows[i].Cells = make([]matrixCell, len(kinds))
		for j, name := range pair {
			m.Rows[i].Managers[j] = managerView{Name: Safe(name), Hue: hues[name]}
		}
	}
	most := 2
	for _, overlap := range overlaps {
		most = max(most, overlap.Objects)
	}
	const smallest, largest = 10, 19
	for _, overlap := range overlaps {
		row, column := slices.Index(pairs, overlap.Managers), slices.Index(kinds, overlap.Kind)
		if row < 0 || column < 0 {
			m.Omitted++
			continue
		}
		share := math.Log(float64(overlap.Objects)) / math.Log(float64(most))
		m.Rows[row].Cells[column] = matrixCell{
			Kind: m.Kinds[column], Objects: overlap.Objects, CoOwned: overlap.CoOwned,
			Radius: fmt.Sprintf("%.1f", smallest+(largest-smallest)*share),
			Title: Safe(fmt.Sprintf("%s: %s and %s both write to %s, and co-own a field on %d",
				overlap.Kind, overlap.Managers[0], overlap.Managers[1], phrase.Count(overlap.Objects, "object"), overlap.CoOwned)),
		}
	}
	return m
}

// busiest returns up to n keys: first those with the most co-owned objects, and
// then those with the most objects.
func busiest[K comparable](overlaps []inspect.Overlap, n int, key func(inspect.Overlap) K) []K {
	var keys []K
	totals := map[K][2]int{}
	for _, overlap := range overlaps {
		k := key(overlap)
		total, seen := totals[k]
		if !seen {
			keys = append(keys, k)
		}
		totals[k] = [2]int{total[0] + overlap.CoOwned, total[1] + overlap.Objects}
	}
	slices.SortStableFunc(keys, func(a, b K) int { return cmp.Or(totals[b][0]-totals[a][0], totals[b][1]-totals[a][1]) })
	return keys[:min(n, len(keys))]
}
