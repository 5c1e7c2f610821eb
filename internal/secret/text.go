package secret

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// fragment is the length from which a part of a value is hidden. A text may have
// cut the value short, wrapped it, or escaped it in a way of its own.
const fragment = 12

// dump matches a Secret's data as JSON, YAML or Go prints it, and all that
// follows. It may hold values that we have never seen, such as a webhook's own.
var dump = regexp.MustCompile(`(?is)(\b(?:string)?data\\*"?:\s*)(\{|map\[|\n  ).*`)

// Text returns text with the values hidden.
func (s Scrubber) Text(text string) string {
	if s.results == nil {
		return text
	}
	scrubbed, known := s.results.Load(text)
	if !known {
		scrubbed = s.scrub(text)
		s.results.Store(text, scrubbed)
	}
	return fmt.Sprint(scrubbed)
}

func (s Scrubber) scrub(text string) string {
	text = dump.ReplaceAllString(text, "${1}"+Masked)
	c := censor{text: text, hidden: make([]bool, len(text)), places: map[string][]int{}}
	for i := range len(text) - fragment + 1 {
		c.places[text[i:i+fragment]] = append(c.places[text[i:i+fragment]], i)
	}
	for _, spelling := range s.spellings {
		if len(spelling) < shortValue {
			c.hideWhole(`"`+spelling+`"`, 1)
			continue
		}
		c.hideParts(spelling)
		// These are how Go prints bytes, with %x and with %v.
		c.hideParts(hex.EncodeToString([]byte(spelling)))
		if strings.Contains(text, "[") {
			c.hideParts(strings.Trim(fmt.Sprintf("%d", []byte(spelling)), "[]"))
		}
	}
	return c.String()
}

// A censor marks the bytes of a text that are to be hidden.
type censor struct {
	text   string
	hidden []bool
	// places indexes the fragments of the text, which is short beside the values.
	places map[string][]int
}

func (c censor) hide(from, to int) {
	for i := from; i < to; i++ {
		c.hidden[i] = true
	}
}

// hideWhole hides each occurrence of part, but for a margin at either end.
func (c censor) hideWhole(part string, margin int) {
	for at := 0; ; at++ {
		i := strings.Index(c.text[at:], part)
		if i < 0 {
			return
		}
		at += i
		c.hide(at+margin, at+len(part)-margin)
	}
}

func (c censor) hideParts(value string) {
	if len(value) < fragment {
		c.hideWhole(value, 0)
	}
	for i := range len(value) - fragment + 1 {
		part := value[i : i+fragment]
		for _, at := range c.places[part] {
			c.hide(at, at+fragment)
		}
		delete(c.places, part)
	}
	// The server cuts a long warning short, which may leave the start of a value.
	for n := min(len(value), fragment); n >= shortValue; n-- {
		if strings.HasSuffix(c.text, value[:n]) {
			c.hide(len(c.text)-n, len(c.text))
		}
	}
}

func (c censor) String() string {
	var out strings.Builder
	for i, hidden := range c.hidden {
		if !hidden {
			out.WriteByte(c.text[i])
		} else if i == 0 || !c.hidden[i-1] {
			out.WriteString(Masked)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

// Error returns err with the values hidden, also in the status that it wraps.
func (s Scrubber) Error(err error) error {
	if err == nil || s.results == nil {
		return err
	}
	if statusErr, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := *statusErr.ErrStatus.DeepCopy()
		status.Message = s.Text(err.Error())
		if status.Details != nil {
			for i, cause := range status.Details.Causes {
				status.Details.Causes[i].Message = s.Text(cause.Message)
			}
		}
		return &apierrors.StatusError{ErrStatus: status}
	}
	if text := s.Text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}
