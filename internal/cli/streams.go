package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/fieldwarden/fieldwarden/internal/render"
)

// streams are the program's input and output. Results go to stdout; progress,
// warnings and errors go to stderr.
type streams struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	now            func() time.Time
}

func processStreams(now func() time.Time) streams {
	return streams{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, now: now}
}

// isTerminal reports whether w is a terminal that understands escapes.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}

// style says how to show text on w. NO_COLOR turns colour off, and otherwise
// CLICOLOR_FORCE turns it on, as for a pager or a CI log.
func (s streams) style(w io.Writer) render.Style {
	forced := os.Getenv("CLICOLOR_FORCE")
	color := os.Getenv("NO_COLOR") == "" && (forced != "" && forced != "0" || isTerminal(w))
	return render.Style{Color: color, Now: s.now()}
}

// progress starts to show progress. The caller stops it before it prints.
func (s streams) progress() *render.Progress {
	return render.StartProgress(s.stderr, isTerminal(s.stderr))
}

// warn prints warnings, which may come from a server.
func (s streams) warn(messages ...string) {
	for _, message := range messages {
		s.notice(s.style(s.stderr).Yellow("warning:"), message)
	}
}

// printError prints an error. One that joins several is printed as several.
func (s streams) printError(err error) {
	for _, err := range separate(err) {
		s.notice(s.style(s.stderr).Red("error:"), err.Error())
	}
}

func (s streams) notice(label, message string) {
	for i, line := range render.SafeLines(message) {
		switch {
		case i == 0:
			fmt.Fprintln(s.stderr, label, line)
		case line != "":
			fmt.Fprintln(s.stderr, "      ", line)
		}
	}
}
