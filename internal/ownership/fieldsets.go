package ownership

import (
	"bytes"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// The bounds of a Parser's memory.
const (
	mostRecords   = 256
	largestRecord = 8 << 10
)

// A record is the fields of one entry, as they were parsed. Nothing changes it.
type record struct {
	fields *fieldpath.Set
	json   func() []byte
}

// A Parser reads managedFields, and remembers the fields that it has read. The same ones
// come again and again: in each answer about one object, and in objects of one shape.
// The zero Parser is ready to use. It is not safe for concurrent use.
type Parser struct{ known map[string]*record }

func (p *Parser) parse(raw []byte) (*record, error) {
	if known := p.known[string(raw)]; known != nil {
		return known, nil
	}
	fields := fieldpath.NewSet()
	if err := fields.FromJSON(bytes.NewReader(raw)); err != nil {
		return nil, err
	}
	parsed := &record{fields, sync.OnceValue(func() []byte { return toJSON(fields) })}
	if len(raw) <= largestRecord {
		if p.known == nil || len(p.known) == mostRecords {
			p.known = map[string]*record{}
		}
		p.known[string(raw)] = parsed
	}
	return parsed, nil
}

// FieldsJSON returns Fields in the form of managedFields. The caller must not change it.
func (e Entry) FieldsJSON() []byte {
	if e.parsed != nil && e.parsed.fields == e.Fields {
		return e.parsed.json()
	}
	return toJSON(e.Fields)
}

func toJSON(fields *fieldpath.Set) []byte {
	raw, _ := fields.ToJSON() // Its keys were parsed from JSON.
	return raw
}
