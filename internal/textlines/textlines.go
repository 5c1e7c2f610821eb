// Package textlines reads a user's file line by line.
package textlines

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewScanner returns a scanner of the lines of a stream, which may start with a byte order mark.
// Each line keeps its line feed. A line of limit bytes or more gives [bufio.ErrTooLong].
func NewScanner(stream io.Reader, limit int) *bufio.Scanner {
	lines := bufio.NewScanner(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, limit)
	// bufio.ScanLines searches a line from its start after every read, which takes quadratic time.
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if i := bytes.IndexByte(data[searched:], '\n'); i >= 0 {
			end = searched + i + 1
		} else if !atEOF || end == 0 {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		return end, data[:end], nil
	})
	return lines
}
