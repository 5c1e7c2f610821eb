package shell_test

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"github.com/fieldwarden/fieldwarden/internal/shell"
)

func TestBashReadsEachWordBack(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", `"$HOME"`, "`id`", "a[*]", "~", "#x", "a;b", "line\nbreak", "\x1b[2J'\\", "é\u202e", "\xff"}
	line := shell.Join(words...)
	if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("%q is not safe to print", line)
	}
	got, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+line).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Errorf("bash read %q: %v", got, err)
	}
}
