// Package shell quotes the words of commands that we suggest.
package shell

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Quote returns word in a form that a shell reads back as that one word, and
// that is safe to print on a terminal.
func Quote(word string) string {
	switch {
	case word != "" && word[0] != '=' && !strings.ContainsFunc(word, special):
		return word
	case utf8.ValidString(word) && !strings.ContainsFunc(word, unprintable):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var b strings.Builder
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

// Join quotes each word and joins them into a command line.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

func special(r rune) bool {
	plain := r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
	return !plain && !strings.ContainsRune("-_./:=,@+%", r)
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }
