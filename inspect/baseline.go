package inspect

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/fieldwarden/fieldwarden/plan"
)

// A baselineKey is one thing that an earlier report held.
type baselineKey struct {
	cluster string
	object  objectID
	// what and path tell it from the others of its object.
	what, path string
}

// MarkKnown marks as Known what an earlier report holds too, so that only new drift counts.
// A field that has been given another value since is new.
func (r *DriftReport) MarkKnown(baseline *DriftReport) {
	key := func(object *ObjectDrift, field DriftedField) baselineKey {
		var value bytes.Buffer
		_ = json.Compact(&value, canonicalJSON(field.Value)) // A removed field has no value.
		return baselineKey{object.Cluster, idOf(object.Object), value.String(), field.Path}
	}
	known := map[baselineKey]bool{}
	for _, object := range baseline.Drift {
		if object == nil {
			continue
		}
		known[key(object, DriftedField{})] = object.Missing
		for _, field := range object.Fields {
			known[key(object, field)] = true
		}
	}
	for _, object := range r.Drift {
		object.Known = object.Missing && known[key(object, DriftedField{})]
		for i, field := range object.Fields {
			object.Fields[i].Known = known[key(object, field)]
		}
	}
}

// canonicalJSON undoes the differences in spelling that printing a report has made.
func canonicalJSON(raw json.RawMessage) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var v any
	if decoder.Decode(&v) != nil {
		return raw
	}
	return encodeValue(v)
}

// MarkKnown marks as Known the findings that an earlier report holds too, so that only new ones
// count. A finding that has gained a path or a manager is new.
func (r *Report) MarkKnown(baseline *Report) {
	keys := func(finding Finding) (found []baselineKey) {
		for _, manager := range append([]plan.Manager{{}}, finding.Managers...) {
			for _, path := range append([]string{""}, finding.Paths...) {
				what := finding.Rule + " " + string(finding.Severity) + " " + manager.Name
				found = append(found, baselineKey{finding.Cluster, idOf(finding.Object), what, path})
			}
		}
		return found
	}
	known := map[baselineKey]bool{}
	for _, finding := range baseline.Findings {
		for _, key := range keys(finding) {
			known[key] = true
		}
	}
	for i, finding := range r.Findings {
		r.Findings[i].Known = !slices.ContainsFunc(keys(finding), func(key baselineKey) bool { return !known[key] })
	}
}
