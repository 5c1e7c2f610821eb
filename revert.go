package fieldwarden

import (
	"errors"
	"slices"
	"strings"
)

// Revert is a set of the sorts of drift to undo.
type Revert uint8

const (
	// RevertManual undoes what people changed by hand.
	RevertManual Revert = 1 << iota
	// RevertUnowned removes what nobody owns, apart from the server's defaults
	// and what admission added.
	RevertUnowned
	// RevertAll is both.
	RevertAll = RevertManual | RevertUnowned
)

// revertWords names the sorts, in the order of their bits.
var revertWords = []string{"manual", "unowned"}

// MarshalText spells the set as the flag --revert does, such as
// "manual,unowned". The empty set is the empty text.
func (r Revert) MarshalText() ([]byte, error) {
	var words []string
	for bit, word := range revertWords {
		if r&(1<<bit) != 0 {
			words = append(words, word)
		}
	}
	return []byte(strings.Join(words, ",")), nil
}

// UnmarshalText replaces the set with the one that text spells.
func (r *Revert) UnmarshalText(text []byte) error {
	var set Revert
	if len(text) > 0 {
		for word := range strings.SplitSeq(string(text), ",") {
			bit := slices.Index(revertWords, strings.TrimSpace(word))
			if bit < 0 {
				return errors.New("must be manual, unowned or manual,unowned")
			}
			set |= 1 << bit
		}
	}
	*r = set
	return nil
}
