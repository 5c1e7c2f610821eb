package planner

import (
	"errors"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// An alias is a live field that entries of another API version own under the
// name that it has there.
type alias struct {
	field  fieldpath.Path
	owners []ownership.Entry
}

// aliasProbes bounds the dry runs that look for aliases. One that is not found
// stays in the object.
const aliasProbes = 48

// mayHaveAliases reports whether an entry of another version names fields that
// the object lacks in ours.
func (d *decider) mayHaveAliases(entry ownership.Entry) bool {
	return entry.APIVersion != d.Step.Object.APIVersion && entry.Subresource == "" && d.schemaErr == nil &&
		!tree.Present(entry.Fields, d.live.Content).Equals(entry.Fields) && d.serves(entry.APIVersion)
}

// aliasesOf returns, by their names in our version, the fields that only some
// entries and ours own under other names.
func (d *decider) aliasesOf(entries []ownership.Entry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if !slices.ContainsFunc(entries, d.mayHaveAliases) {
		return fields
	}
	if d.aliases == nil {
		d.aliases = new(d.findAliases())
	}
	for _, alias := range *d.aliases {
		if !slices.ContainsFunc(alias.owners, func(owner ownership.Entry) bool {
			return !d.isOurs(owner) && !slices.ContainsFunc(entries, owner.SameOwner)
		}) {
			fields.Insert(alias.field)
			if parts := tree.Below(d.liveFields, alias.field...); parts != nil {
				fields = fields.Union(under(alias.field, parts))
			}
		}
	}
	return fields
}

// findAliases lets the server translate. It dry-runs the object without fields
// that no entry names, and sees which entries lose something.
func (d *decider) findAliases() (aliases []alias) {
	base := draft{base: d.live}.clone()
	d.relabelUnserved(&base)
	named := allFields(base.base.Entries)
	queue := [][]fieldpath.Path{roots(tree.Filter(d.liveFields, func(field fieldpath.Path) bool {
		return !tree.Touches(named, field) && !d.unseen(field) && !tree.IsKey(field)
	}))}
	for i := 0; i < min(len(queue), aliasProbes) && len(queue[i]) > 0; i++ {
		fields, f := queue[i], base.clone()
		d.remove(&f, fields...)
		result, err := d.dryRun(Write{Verb: VerbRewrite, Manager: RewriteManager(d.Manager), Content: f.base.Content, Entries: f.base.Entries})
		var losers []ownership.Entry
		if err == nil && len(result.Entries) > 0 {
			losers = slices.DeleteFunc(slices.Clone(f.base.Entries), func(entry ownership.Entry) bool {
				return entry.APIVersion == d.Step.Object.APIVersion || entry.Fields.Difference(fieldsOf(entry, result)).Empty()
			})
		}
		if half := len(fields) / 2; half > 0 && (err != nil || len(losers) > 0) {
			queue = append(queue, fields[:half], fields[half:])
		} else if len(losers) > 0 {
			aliases = append(aliases, alias{fields[0], losers})
		}
	}
	return aliases
}

// translateOurs adds to our entry of another version the names that its fields
// have in this one, so that the local merge knows them for ours.
func (d *decider) translateOurs(f *draft) {
	if i := slices.IndexFunc(f.base.Entries, d.isOurs); i >= 0 {
		f.base.Entries[i].Fields = f.base.Entries[i].Fields.Union(d.aliasesOf(f.base.Entries[i : i+1]))
	}
}

func fromConversionWebhook(err error) bool {
	return apierr.IsMergeError(err) && apierr.ConversionFailed.In(err.Error())
}

// mergeHere gets round a fault of the server. While it prunes an applier's labels
// and annotations it may convert an object with no metadata, which it then reports
// as a fault of the conversion webhook. A rewrite is not pruned there.
func (d *decider) mergeHere(t trial, _ *draft) string {
	if t.rewrite || !fromConversionWebhook(t.err) {
		return ""
	}
	return "merges the manifest locally, because the server's merge fails in the conversion webhook"
}

// conversionFails reports whether the server cannot read the entries only because
// a webhook does not convert. Relabelling them would cost their owners each field
// that the webhook renames.
func (d *decider) conversionFails(t trial) bool {
	err := t.err
	if errors.Is(err, errOwnersLost) {
		_, err = d.dryRun(Write{Verb: VerbApply, Manager: d.Manager, Content: t.manifest, Force: true})
	}
	return fromConversionWebhook(err)
}
