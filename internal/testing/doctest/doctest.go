// Package doctest finds the code that the user docs show. It runs their terminal
// sessions, and checks that the program still answers as the page says. Commands
// that are not run are parsed: see [ParseCommands].
//
// A page asks to be run with a comment, and steers the run with more:
//
//	<!-- namespace: shop -->   from here on, work in a new namespace and folder;
//	                           the word shop stands for that namespace
//	<!-- file: app.yaml -->    the next block is this file
//	<!-- run: COMMAND -->      run a command that the reader need not see
//	<!-- not run -->           leave the next block alone
//
// In a block of the language "console", bash runs each line that starts with
// "$ ", and lines that end in a backslash go on. The lines below a command are
// its stdout and stderr, where "..." stands for any text and any age equals any
// other. A command with no lines below it must succeed, and may print anything.
// "echo $?" gives the exit code of the command before it.
package doctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Cluster makes a new namespace. It returns its name, and the environment in
// which commands work there by default.
type Cluster func(t *testing.T) (namespace string, env []string)

var directive = regexp.MustCompile(`^<!-- (namespace|file|run|not run)(?:: (.*))? -->$`)

// Wanted reports whether a page asks to be run.
func Wanted(page string) bool { return strings.Contains(page, "<!-- namespace: ") }

// Run plays a page. Failures name its lines, under the name path.
func Run(t *testing.T, path, page string, cluster Cluster) {
	t.Helper()
	s := &session{t: t, path: path}
	lines := strings.Split(page, "\n")
	var file string
	var skip bool
	for i := 0; i < len(lines); i++ {
		s.line = i + 1
		if match := directive.FindStringSubmatch(lines[i]); match != nil {
			switch match[1] {
			case "namespace":
				s.word, s.dir = match[2], t.TempDir()
				s.namespace, s.env = cluster(t)
			case "run":
				s.run(match[2], nil)
			case "file":
				file = match[2]
			default:
				skip = true
			}
		}
		language, fenced := strings.CutPrefix(lines[i], "```")
		if !fenced {
			continue
		}
		start := i + 1
		for i++; i < len(lines) && lines[i] != "```"; {
			i++
		}
		switch block := lines[start:i]; {
		case skip || s.dir == "":
		case file != "":
			s.write(file, block)
		case language == "console":
			s.play(start, block)
		}
		file, skip = "", false
	}
	if s.commands == 0 {
		t.Errorf("%s shows no command to run", path)
	}
}

// Play runs every session of a page that has no directives, in a given folder and environment.
func Play(t *testing.T, page Page, dir string, env []string) {
	t.Helper()
	s := &session{t: t, path: page.Path, dir: dir, env: env}
	for _, code := range page.Code() {
		if code.Language == "console" {
			s.play(code.Line-1, strings.Split(code.Text, "\n"))
		}
	}
	if s.commands == 0 {
		t.Errorf("%s shows no command to run", page.Path)
	}
}

type session struct {
	t    *testing.T
	path string
	line int

	word, namespace, dir string
	env                  []string
	commands, lastCode   int
}

// localize puts the real namespace for the page's.
func (s *session) localize(text string) string {
	return regexp.MustCompile(`\b`+regexp.QuoteMeta(s.word)+`\b`).ReplaceAllString(text, s.namespace)
}

func (s *session) write(name string, lines []string) {
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(s.localize(strings.Join(lines, "\n")+"\n")), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *session) play(offset int, block []string) {
	for i := 0; i < len(block); {
		s.line = offset + i + 1
		command, ok := strings.CutPrefix(block[i], "$ ")
		if !ok {
			s.t.Fatalf("%s:%d: a session starts with a command", s.path, s.line)
		}
		for i++; i < len(block) && strings.HasSuffix(command, `\`); i++ {
			command += "\n" + block[i]
		}
		start := i
		for i < len(block) && !strings.HasPrefix(block[i], "$ ") {
			i++
		}
		s.run(command, block[start:i])
	}
}

func (s *session) run(command string, shown []string) {
	s.commands++
	shell := exec.CommandContext(s.t.Context(), "bash", "-o", "pipefail", "-c", fmt.Sprintf("(exit %d); %s", s.lastCode, s.localize(command)))
	shell.Dir, shell.Env = s.dir, s.env
	output, err := shell.CombinedOutput()
	s.lastCode = shell.ProcessState.ExitCode()
	got := strings.TrimSpace(strings.ReplaceAll(string(output), s.namespace, s.word))
	switch want := strings.TrimSpace(strings.Join(shown, "\n")); {
	case want == "" && err != nil:
		s.t.Fatalf("%s:%d: %s: %v\n%s", s.path, s.line, command, err, got)
	case want != "" && !Matches(want, got):
		s.t.Errorf("%s:%d: %s\nthe page shows:\n%s\nbut it printed:\n%s", s.path, s.line, command, want, got)
	}
}

var age = regexp.MustCompile(`just now|\d+ (minute|hour|day|year)s? ago`)

// Matches reports whether a command's output is what a page shows.
func Matches(shown, output string) bool {
	pattern := regexp.QuoteMeta(age.ReplaceAllString(shown, "AGE"))
	pattern = strings.ReplaceAll(pattern, `\.\.\.`, "(?s:.*)")
	return regexp.MustCompile("^" + pattern + "$").MatchString(age.ReplaceAllString(output, "AGE"))
}
