package histories

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

// flags are spelled as on the command line, without dashes: "take-over=helm".
type flags []string

func (f flags) has(flag string) bool { return slices.Contains(f, flag) }

func (f flags) values(name string) (values []string) {
	for _, flag := range f {
		if value, ok := strings.CutPrefix(flag, name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

func (f flags) reverts(what string) bool { return f.has("revert") || f.has("revert="+what) }

func (f flags) with(remedies []plan.Remedy) flags {
	f = slices.Clone(f)
	for _, remedy := range remedies {
		f = append(f, strings.TrimSuffix(remedy.Flag+"="+remedy.Value, "="))
	}
	return f
}

func (f flags) options() fieldwarden.Options {
	options := fieldwarden.Options{
		FieldManager: us, ForceConflicts: f.has("force-conflicts"), Adopt: f.has("adopt"), AdoptFrom: f.values("adopt"),
		Share: f.has("share"), TakeOver: f.values("take-over"), Trust: f.values("trust"), Ignore: f.values("ignore"),
		Recreate: f.has("recreate"), Verify: f.has("verify"),
	}
	if f.reverts("manual") {
		options.Revert |= fieldwarden.RevertManual
	}
	if f.reverts("unowned") {
		options.Revert |= fieldwarden.RevertUnowned
	}
	return options
}

// ignored returns a pattern for the paths that are ignored and all below them.
// Its first group is the ignored path itself.
func (f flags) ignored() *regexp.Regexp {
	patterns := []string{"nothing"}
	for _, path := range f.values("ignore") {
		patterns = append(patterns, strings.ReplaceAll(regexp.QuoteMeta(storedPath(path)), `\[\*\]`, `\[[^]]*\]`))
	}
	return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)($|[.[])`)
}
