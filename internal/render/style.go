package render

import "time"

// A Style is how text is shown on one stream. Its methods colour text that is
// already safe, in the terminal's own sixteen colours.
type Style struct {
	Color bool
	// Now is what ages are counted from.
	Now time.Time
}

func (s Style) paint(code, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold is for the names of objects, and for what to type.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Dim is for what matters least.
func (s Style) Dim(text string) string { return s.paint("2", text) }

// Red is for errors, and for what is removed.
func (s Style) Red(text string) string { return s.paint("31", text) }

// Green is for what is added.
func (s Style) Green(text string) string { return s.paint("32", text) }

// Yellow is for warnings and refusals.
func (s Style) Yellow(text string) string { return s.paint("33", text) }

// Cyan is for what is changed, and for headings.
func (s Style) Cyan(text string) string { return s.paint("36", text) }

// Hue gives the i-th of several equals, such as managers, its own colour.
func (s Style) Hue(i int, text string) string {
	hues := [...]string{"36", "32", "35", "33", "34", "96", "92", "95", "93", "94"}
	return s.paint(hues[i%len(hues)], text)
}
