// Package secret keeps the values of Secrets out of everything that we show.
package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Masked stands in for a value.
const Masked = "***"

// valueFields hold a Secret's values.
var valueFields = []string{"data", "stringData"}

// shortValue is the length below which a value is hidden only where it stands
// in quotes: hiding every "1" would garble a text and give the value away.
const shortValue = 4

// Is reports whether content is a Secret.
func Is(content tree.Map) bool {
	return content["kind"] == "Secret" && content["apiVersion"] == "v1"
}

// Mask returns a copy of a Secret with its values hidden, and any other object
// as it is.
func Mask(content tree.Map) tree.Map {
	masked, _ := MaskPair(content, nil)
	return masked
}

// MaskPair masks two states of one object, either of which may be nil, so that
// a value that differs between them still differs.
func MaskPair(before, after tree.Map) (maskedBefore, maskedAfter tree.Map) {
	if !Is(before) && !Is(after) {
		return before, after
	}
	scrubber := NewScrubber(before, after)
	return scrubber.mask(before, after, " (before)"), scrubber.mask(after, before, " (after)")
}

func (s Scrubber) mask(content, other tree.Map, side string) tree.Map {
	if content == nil {
		return nil
	}
	masked := tree.Copy(content)
	hide := func(sensitive func(any) bool, names ...string) {
		values, others := tree.Field[tree.Map](masked, names...), tree.Field[tree.Map](other, names...)
		for key, v := range values {
			counterpart, both := others[key]
			switch {
			case !sensitive(v):
			case both && !tree.Equal(v, counterpart):
				values[key] = Masked + side
			default:
				values[key] = Masked
			}
		}
	}
	for _, field := range valueFields {
		if _, isMap := masked[field].(tree.Map); !isMap && masked[field] != nil {
			masked[field] = Masked
		}
		hide(func(any) bool { return true }, field)
	}
	keys := keysOf(content, other)
	hide(func(v any) bool {
		text := fmt.Sprint(v)
		return couldBeCopy(text, keys) || s.holdsLongValue(text)
	}, "metadata", "annotations")
	return masked
}

// A Scrubber hides the values of some Secrets in free text, such as a server's
// errors and warnings. The zero Scrubber hides nothing.
type Scrubber struct {
	// results is nil unless there is a Secret. It spares going through all values
	// again for a text that comes back, as the reasons for a wait do.
	results   *sync.Map
	spellings []string
}

// NewScrubber returns a Scrubber for those of the objects that are Secrets.
func NewScrubber(objects ...tree.Map) Scrubber {
	var s Scrubber
	for _, content := range objects {
		if Is(content) {
			s.results = &sync.Map{}
			s.addSecret(content)
		}
	}
	slices.Sort(s.spellings)
	s.spellings = slices.Compact(s.spellings)
	return s
}

func (s *Scrubber) addSecret(content tree.Map) {
	for _, field := range valueFields {
		s.addValue(content[field])
	}
	for _, annotation := range tree.Field[tree.Map](content, "metadata", "annotations") {
		var copied tree.Map
		text, _ := annotation.(string)
		s.spellings = append(s.spellings, encodedParts(text)...)
		if strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &copied) == nil {
			s.addSecret(copied)
		}
	}
}

func (s *Scrubber) addValue(v any) {
	switch v := v.(type) {
	case nil:
	case tree.Map:
		for _, child := range v {
			s.addValue(child)
		}
	case []any:
		for _, item := range v {
			s.addValue(item)
		}
	default:
		text := fmt.Sprint(v)
		s.addText(text)
		s.addText(base64.StdEncoding.EncodeToString([]byte(text)))
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			s.addText(string(decoded))
		}
	}
}

func (s *Scrubber) addText(text string) {
	asJSON, _ := json.Marshal(text) // A string always encodes.
	oneLine := strings.Join(strings.Fields(text), " ")
	for _, quoted := range []string{`"` + text + `"`, `"` + strings.TrimSpace(text) + `"`, `"` + oneLine + `"`, strconv.Quote(text), string(asJSON)} {
		if spelling := quoted[1 : len(quoted)-1]; spelling != "" {
			s.spellings = append(s.spellings, spelling)
		}
	}
}

// holdsLongValue leaves out values so short that an ordinary annotation could
// hold one by chance, as it might a user name.
func (s Scrubber) holdsLongValue(text string) bool {
	return slices.ContainsFunc(s.spellings, func(spelling string) bool {
		return text == spelling || len(spelling) >= 2*shortValue && strings.Contains(text, spelling)
	})
}
