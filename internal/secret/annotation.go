package secret

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Tools keep a copy of a Secret in its annotations: as JSON or YAML, compressed, or in an
// encoding of their own. It may hold values that the Secret no longer has. No list of
// tools or formats would stay whole, so only what reads as names and words is shown.
var (
	// notPlain matches a character that names, URLs, times and sentences do without.
	notPlain = regexp.MustCompile(`[^\pL\pM\pN .,:;/@_=()'*+?&#!|-]`)
	// base64Run and unbrokenRun match more of an encoding's alphabet than a copy can do without.
	base64Run   = regexp.MustCompile(`[A-Za-z0-9+/_-]{24,}`)
	unbrokenRun = regexp.MustCompile(`[A-Za-z0-9]{24,}`)
	// byteList matches bytes that are written one by one, in decimal or hex.
	byteList = regexp.MustCompile(`(?:\b(?:0x)?[0-9A-Fa-f]{2,3}[ ,:-]+){12}`)
)

// shortestCopy is the length below which an annotation has no room for a key and its value in some syntax.
const shortestCopy = 8

// couldBeCopy reports whether an annotation may hold a Secret's values in some form.
func couldBeCopy(annotation string, keys []string) bool {
	assigns := func(key string) bool {
		return strings.Contains(annotation, key+"=") || strings.Contains(annotation, key+":")
	}
	return len(annotation) >= shortestCopy && notPlain.MatchString(annotation) ||
		len(encodedParts(annotation)) > 0 || byteList.MatchString(annotation) ||
		slices.ContainsFunc(keys, assigns) || slices.ContainsFunc(valueFields, assigns)
}

// encodedParts returns the parts of a text that look like base64, base32 or hex. A long name
// differs from those: it has few capitals, and no digits unless it has separators too.
func encodedParts(text string) []string {
	parts := slices.DeleteFunc(base64Run.FindAllString(text, -1), func(run string) bool {
		capitals := 0
		for _, c := range []byte(run) {
			if 'A' <= c && c <= 'Z' {
				capitals++
			}
		}
		return 4*capitals < len(run)
	})
	return append(parts, slices.DeleteFunc(unbrokenRun.FindAllString(text, -1), func(run string) bool {
		return !strings.ContainsAny(run, "0123456789")
	})...)
}

// keysOf returns the keys of the values of some states of a Secret.
func keysOf(states ...tree.Map) (keys []string) {
	for _, content := range states {
		for _, field := range valueFields {
			for key := range tree.Field[tree.Map](content, field) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
