package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fieldwarden/fieldwarden/internal/render"
	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/plan"
)

// credentialFlags may hold what must not reach a log. A suggested command shows
// a variable in its place.
var credentialFlags = map[string]string{
	"--token": "TOKEN", "--password": "PASSWORD", "--proxy-url": "PROXY_URL", "--server": "SERVER", "-s": "SERVER",
}

// commandLine returns this invocation with more flags, quoted for a shell.
func (a *app) commandLine(more []plan.Remedy) string {
	words := []string{a.name}
	flags := render.Flags(more)
	for i, arg := range a.args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case arg == "--" && flags != "":
			words, flags = append(words, flags, arg), ""
		case joined && name == "--backup":
			words = append(words, name+"="+shell.Quote(unusedName(value)))
		case i > 0 && a.args[i-1] == "--backup":
			words = append(words, shell.Quote(unusedName(arg)))
		case joined && holdsCredential(name, value):
			words = append(words, name+`="$`+credentialFlags[name]+`"`)
		case i > 0 && holdsCredential(a.args[i-1], arg):
			words = append(words, `"$`+credentialFlags[a.args[i-1]]+`"`)
		default:
			words = append(words, shell.Quote(arg))
		}
	}
	return strings.TrimSpace(strings.Join(append(words, flags), " "))
}

// unusedName numbers the name of a file that exists: a run that got part of the
// way has written its backup, and the next would not overwrite it.
func unusedName(path string) string {
	extension := filepath.Ext(path)
	for n, name := 2, path; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, extension), n, extension)
	}
}

func holdsCredential(flag, value string) bool {
	if _, ok := credentialFlags[flag]; !ok {
		return false
	}
	return flag == "--token" || flag == "--password" || strings.Contains(value, "@")
}

// connectionWords returns the connection flags that were given, quoted for a shell.
func connectionWords(command *cobra.Command) string {
	var words []string
	command.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || flag.Name == "namespace" {
			return
		}
		name := "--" + flag.Name
		for _, value := range flagValues(flag) {
			if holdsCredential(name, value) {
				words = append(words, name+`="$`+credentialFlags[name]+`"`)
			} else {
				words = append(words, name+"="+shell.Quote(value))
			}
		}
	})
	return strings.Join(words, " ")
}

// flagWords returns the arguments that would set a flag as it is now, not yet quoted.
func flagWords(flag *pflag.Flag) (words []string) {
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand
	}
	for _, value := range flagValues(flag) {
		switch flag.NoOptDefVal {
		case "":
			words = append(words, name, value)
		case value:
			words = append(words, name)
		default:
			words = append(words, name+"="+value)
		}
	}
	return words
}

func flagValues(flag *pflag.Flag) []string {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}
