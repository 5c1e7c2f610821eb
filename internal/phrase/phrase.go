// Package phrase words counts and lists for messages.
package phrase

import (
	"strconv"
	"strings"
)

// Count returns "1 field" or "3 fields".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// First lists the first n of some texts, and says how many more there are.
func First(n int, texts []string) string {
	if len(texts) <= n {
		return strings.Join(texts, ", ")
	}
	return strings.Join(texts[:n], ", ") + " and " + strconv.Itoa(len(texts)-n) + " more"
}
