package planner

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

const (
	fingerprintVersion = "v1"
	// noFingerprint is written when the state may hold fields that nobody owns.
	noFingerprint = fingerprintVersion + ":none"
	digestBytes   = 16
)

// stamp puts into content the fingerprint of the state that it will become.
// clean says that all that nobody owns in that state is the server's.
func (d *decider) stamp(content tree.Map, state *ownership.Object, clean bool) {
	if d.Share || len(state.Entries) == 0 {
		return
	}
	switch altered := d.altered(d.ours(state), state.Content, d.isDefault) != nil; {
	case altered && clean:
		tree.Set(content, appliedPath, ownership.AlteredPrefix+d.stateDigest(state))
	case altered:
		tree.Set(content, appliedPath, ownership.AlteredPrefix)
	case clean:
		tree.Set(content, appliedPath, fingerprintVersion+":"+d.requestDigest()+":"+d.stateDigest(state))
	}
}

func (d *decider) fingerprint() (request, state string) {
	parts := strings.Split(tree.Field[string](d.live.Content, "metadata", "annotations", ownership.AppliedAnnotation), ":")
	if len(parts) != 3 || parts[0] != fingerprintVersion {
		return "", ""
	}
	return parts[1], parts[2]
}

// knownUnchanged reports, with no dry run, that there is nothing to write. It compares our
// values too: a stored digest may stem from a release that did not look for altered ones.
func (d *decider) knownUnchanged() bool {
	request, _ := d.fingerprint()
	return !d.Policy.Verify && !d.Share && request == d.requestDigest() && d.secretIntact() && d.stateIntact() &&
		!d.wantsEdits() && !d.sharesWithPerson() && d.altered(d.ours(d.live), d.live.Content, d.mayBeDefault) == nil
}

func (d *decider) stateIntact() bool {
	_, state := d.fingerprint()
	return state != "" && state == d.stateDigest(d.live)
}

// mayHoldLeftovers reports whether the object may hold leftovers. What nobody owned when
// we last wrote was the server's, so while the state is intact there are none.
func (d *decider) mayHoldLeftovers() bool {
	if d.intact == nil {
		d.intact = new(!d.Policy.Verify && d.stateIntact())
	}
	return !*d.intact
}

// secretIntact compares the values that the digests leave out.
func (d *decider) secretIntact() bool {
	if !secret.Is(d.manifest) {
		return true
	}
	live := tree.Field[tree.Map](d.live.Content, "data")
	for key, v := range tree.Field[tree.Map](d.manifest, "data") {
		field := tree.Path("data", key)
		if !tree.Equal(v, live[key]) && !d.ignores(field) && !kinds.AnyCovers(d.Absent, field, d.manifest) {
			return false
		}
	}
	return true
}

func (d *decider) requestDigest() string {
	h := newHasher(d.manifest)
	h.buffer = fmt.Appendf(h.buffer, "%q %q %q %q", d.Manager, d.Set, d.Ignore, d.Absent)
	h.value(d.manifest, 0)
	return h.digest()
}

// stateDigest covers our entry, the values that it holds in their order, and
// the values that nobody owns. It leaves out what may change without making a
// difference to us: others' fields, and those that are ignored or kept.
func (d *decider) stateDigest(object *ownership.Object) string {
	w := stateWalk{hasher: newHasher(object.Content), decider: d, content: object.Content,
		finder: tree.NewFinder(object.Content)}
	entry := d.ourEntry(object)
	ours := entry.Fields
	if len(d.Ignore) > 0 {
		entry.Fields = tree.Filter(ours, func(field fieldpath.Path) bool { return !d.ignored.Covers(field, object.Content) })
	}
	w.hash.Write(entry.FieldsJSON())
	var others []*fieldpath.Set
	for _, entry := range object.Entries {
		if !d.isOurs(entry) {
			others = append(others, entry.Fields)
		}
	}
	w.descend(object.Content, make(fieldpath.Path, 0, 16), ours, others, false)
	return w.digest()
}

// A hasher digests values in a form that does not depend on how they were read.
type hasher struct {
	hash   hash.Hash
	buffer []byte
	secret bool
	// names is a stack of the field names of the maps that are being visited.
	names []string
	// trail is the path of a stateWalk, as it is digested.
	trail []byte
}

// hashers spare a run that changes nothing a sixth of its garbage.
var hashers = sync.Pool{New: func() any { return &hasher{hash: sha256.New(), buffer: make([]byte, 0, 4096)} }}

func newHasher(content tree.Map) *hasher {
	h, _ := hashers.Get().(*hasher)
	h.secret = secret.Is(content)
	return h
}

// digest ends the use of a hasher.
func (h *hasher) digest() string {
	defer hashers.Put(h)
	h.hash.Write(h.buffer)
	digest := base64.RawURLEncoding.EncodeToString(h.hash.Sum(h.buffer[:0])[:digestBytes])
	h.hash.Reset()
	h.buffer = h.buffer[:0]
	return digest
}

// pushNames returns a map's field names in order. They are valid until popNames.
func (h *hasher) pushNames(fields tree.Map) []string {
	mark := len(h.names)
	for name := range fields {
		h.names = append(h.names, name)
	}
	slices.Sort(h.names[mark:])
	return h.names[mark:]
}

func (h *hasher) popNames(fields tree.Map) { h.names = h.names[:len(h.names)-len(fields)] }

func appendText(buffer []byte, text string) []byte {
	return append(append(strconv.AppendInt(buffer, int64(len(text)), 10), '"'), text...)
}

func (h *hasher) value(v any, depth int) {
	switch v := v.(type) {
	case tree.Map:
		h.buffer = append(h.buffer, '{')
		for _, name := range h.pushNames(v) {
			child := v[name]
			if data, _ := child.(tree.Map); depth == 0 && h.secret && name == "data" {
				child = strings.Join(slices.Sorted(maps.Keys(data)), "/")
			}
			h.buffer = appendText(h.buffer, name)
			h.value(child, depth+1)
		}
		h.popNames(v)
		h.buffer = append(h.buffer, '}')
	case []any:
		h.buffer = append(h.buffer, '[')
		for _, item := range v {
			h.value(item, depth+1)
		}
		h.buffer = append(h.buffer, ']')
	case string:
		h.buffer = appendText(h.buffer, v)
	case int64:
		h.buffer = append(strconv.AppendInt(append(h.buffer, '('), v, 10), ')')
	default:
		h.buffer = fmt.Appendf(h.buffer, "(%v)", v)
	}
	if len(h.buffer) > cap(h.buffer)/2 {
		h.hash.Write(h.buffer)
		h.buffer = h.buffer[:0]
	}
}

// A stateWalk goes through content beside the entries, with no schema. It
// digests each value with its path, so a map that holds only others' keys
// leaves no trace.
type stateWalk struct {
	*hasher
	*decider
	content tree.Map
	finder  *tree.Finder
}

// descend visits the parts of a value. ours and others are the entries' fields
// below it, and within says that it is part of a value that we hold whole.
func (w *stateWalk) descend(v any, at fieldpath.Path, ours *fieldpath.Set, others []*fieldpath.Set, within bool) {
	mark := len(w.trail)
	if fields, ok := v.(tree.Map); ok {
		names := w.pushNames(fields)
		for i, name := range names {
			w.trail = appendText(w.trail[:mark], name)
			w.visit(fields[name], append(at, fieldpath.PathElement{FieldName: &names[i]}), ours, others, within)
		}
		w.popNames(fields)
	} else if items, ok := v.([]any); ok {
		elements := make([]fieldpath.PathElement, len(items))
		for _, set := range append([]*fieldpath.Set{ours}, others...) {
			for element := range tree.Elements(set) {
				if i := w.finder.Index(items, element); i >= 0 && elements[i] == (fieldpath.PathElement{}) {
					elements[i] = element
				}
			}
		}
		for i, item := range items {
			if elements[i] == (fieldpath.PathElement{}) {
				elements[i] = fieldpath.IndexElement(i)
			}
			w.trail = appendText(append(w.trail[:mark], '['), elements[i].String())
			w.visit(item, append(at, elements[i]), ours, others, within)
		}
	}
	w.trail = w.trail[:mark]
}

func (w *stateWalk) visit(v any, at fieldpath.Path, parentOurs *fieldpath.Set, parentOthers []*fieldpath.Set, within bool) {
	element := at[len(at)-1]
	ours, held, theirs := tree.Below(parentOurs, element), parentOurs != nil && parentOurs.Members.Has(element), false
	var others []*fieldpath.Set
	for _, set := range parentOthers {
		theirs = theirs || set.Members.Has(element)
		if below := tree.Below(set, element); below != nil {
			others = append(others, below)
		}
	}
	whole := ours == nil && others == nil
	within = within || held && whole
	if at.Equals(appliedPath) || len(at) > 1 && model.Untracked(at) || w.ignored.Covers(at, w.content) {
		return
	}
	container, foreign := emptyLike(v) != nil, !within && !held && ours == nil
	if foreign && container && w.inManifest.Has(at) {
		// No entry records a list that is applied empty, yet an apply brings it back.
		w.buffer = append(append(w.buffer, w.trail...), '+')
	}
	if foreign && container && theirs && whole && !tree.Empty(v) {
		// If its owner's entry goes, the same value is a leftover.
		w.buffer = append(append(w.buffer, w.trail...), '~')
	}
	switch {
	// Another's record of a container does not say that it is atomic. It may
	// hold parts that nobody owns.
	case foreign && (theirs && !container || w.kind.Keeps(at, w.content)):
	case container && !tree.Empty(v):
		w.descend(v, at, ours, others, within)
	case within || !tree.Empty(v):
		if w.secret && *at[0].FieldName == "data" {
			v = nil
		}
		w.buffer = append(append(w.buffer, w.trail...), '=')
		w.value(v, 1)
	}
}
