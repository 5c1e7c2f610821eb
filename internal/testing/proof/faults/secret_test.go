package faults

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/render"
)

// Every value in these tests holds the canary in each line and at each end, so that
// a part of one is found too. Three of them in a row give one in base64 wherever
// they start.
const canary = "c4n4ry"

func value(name string) string {
	run := strings.Repeat(canary, 3)
	return run + name + run + "\n\t\"<" + run + name + ">\\ ü\n" + run
}

func encoded(name string) string { return base64.StdEncoding.EncodeToString([]byte(value(name))) }

// leak returns the line of text that holds a value, in any of its spellings.
func leak(text string) string {
	spellings := []string{canary, strings.Trim(fmt.Sprintf("%d", []byte(canary)), "[]"), fmt.Sprintf("%x", canary)}
	for shift := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte((canary + canary)[shift:][:len(canary)])))
	}
	for line := range strings.Lines(text) {
		if slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(line, spelling) }) {
			return line
		}
	}
	return ""
}

func (w *world) secret(name, rest string, args ...any) *object {
	return w.Parsef(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: $NS}, %s}`, name, fmt.Sprintf(rest, args...))
}

// echo quotes a request in the ways that the authors of webhooks do.
func echo(r *request) (texts []string) {
	for _, raw := range [][]byte{r.Object.Raw, r.OldObject.Raw} {
		var typed corev1.Secret
		if json.Unmarshal(raw, &typed) != nil {
			continue
		}
		asYAML, _ := yaml.JSONToYAML(raw)
		texts = append(texts, string(raw), fmt.Sprintf("%q", raw), string(asYAML), typed.String())
		for key, v := range typed.Data {
			texts = append(texts, fmt.Sprintf("%s: %s, or %[2]q, or %[2]x, starts %.20[2]s...", key, v), strings.Split(string(v)+"\n", "\n")[1])
		}
	}
	return texts
}

// troubledSecrets prepares a Secret for each way in which a step can end, and
// returns their manifests. Names that start with "hook" meet a webhook.
func (w *world) troubledSecrets() []*object {
	var armed atomic.Bool
	w.admit("Mutating", func(r *request, answer *response) {
		if armed.Load() && strings.HasPrefix(r.Name, "hook-injects") && r.Object.Raw != nil {
			answer.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/data/injected","value":%q}]`, base64.StdEncoding.EncodeToString([]byte(canary+"-from-a-vault")))
		}
	})
	w.admit("Validating", func(r *request, answer *response) {
		switch {
		case !armed.Load() || !strings.HasPrefix(r.Name, "hook"):
		case strings.Contains(r.Name, "warns"):
			for _, text := range echo(r) {
				answer.Warnings = append(answer.Warnings, strings.Join(strings.Fields(text), " "))
			}
		case strings.Contains(r.Name, "denies-late") && *r.DryRun:
		default:
			deny(answer, strings.Join(echo(r), "\n"))
		}
	})
	var manifests []*object
	add := func(name, more string) *object {
		manifests = append(manifests, w.secret(name, `data: {a: %s}, stringData: {b: %q}, %s`, encoded("new-a"), value("new-b"), more))
		return w.secret(name, `data: {a: %s, dropped: %s}, %s`, encoded("old-a"), encoded("dropped"), more)
	}
	ours := func(name, more string) *object {
		old := add(name, more)
		w.apply(fieldwarden.Options{}, old)
		return old
	}
	edit := fmt.Sprintf(`{"stringData":{"%%s":%q}}`, value("edit"))
	for _, name := range []string{"changed", "hook-warns", "hook-denies", "hook-denies-late", "hook-injects-warns", "hook-injects-denies"} {
		add(name+"-new", "")
		ours(name, "")
	}
	ours("immutable", "immutable: true")
	ours("hook-denies-immutable", "immutable: true")
	w.Patch("kubectl-edit", ours("drifted", ""), fmt.Sprintf(edit, "hotfix"))
	w.Patch("rival", ours("conflicting", ""), fmt.Sprintf(edit, "a"))
	w.Patch("test", ours("unowned", ""), `{"metadata":{"managedFields":[{}]}}`)
	w.Create("rival", add("foreign", ""))
	for _, name := range []string{"client-side", "hook-denies-client-side"} {
		add(name, "")
		w.Server.Kubectl(w, "apply", "--validate=false", "--openapi-patch=false", "-f", w.manifestFile(w.secret(name, `stringData: {a: %q, b: %q}`, value("first"), value("second"))))
		w.Patch("rival", w.secret(name, ""), `{"data":{"b":null}}`) // Only the annotation still holds this one.
	}
	for _, name := range []string{"hook-warns-interrupted", "hook-denies-interrupted"} {
		w.Patch("test", ours(name, ""), `{"metadata":{"managedFields":[{"manager":"us/rewrite","operation":"Update","apiVersion":"v1",`+
			`"fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:a":{}}}}]}}`)
	}
	for _, name := range []string{"hook-warns-pruned", "hook-denies-pruned"} {
		w.apply(fieldwarden.Options{Set: name}, w.secret(name+"-member", `data: {a: %s}`, encoded("pruned")))
	}
	armed.Store(true)
	return append(manifests,
		w.secret("not-base64", `data: {a: %q}`, value("plain")),
		w.secret("not-a-map", `data: %q`, value("plain")),
		w.secret("not-a-string", `stringData: {a: [%q], b: {c: %[1]q}}`, value("plain")),
		w.secret("misspelled", `stringdata: {a: %q}`, value("plain")),
		w.secret("wrong-type", `immutable: {a: b}, stringData: {a: %q}`, value("plain")),
		w.secret("bad-key", `stringData: {"a b": %q}`, value("plain")),
		w.secret("bad-json", `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}`, value("plain")),
		w.Parsef(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-2}}`),
		w.Parsef(`{apiVersion: v1, kind: Secret, metadata: {name: waits, namespace: $NS-2}, stringData: {a: %q}}`, value("plain")),
	)
}

var everyConsent = fieldwarden.Options{
	ForceConflicts: true, Adopt: true, Revert: fieldwarden.RevertAll, Recreate: true, KeepGoing: true,
	TakeOver: []string{"kubectl-client-side-apply"},
}

func TestNoSecretValueLeavesTheLibrary(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	objects := fieldwarden.Objects(w.troubledSecrets())
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	w.Must(err)
	ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(100), textlogger.Output(logFile))))
	var all strings.Builder
	for _, options := range []fieldwarden.Options{{KeepGoing: true}, everyConsent} {
		result, err := w.with(w.direct(), options).Apply(ctx, objects...)
		var text bytes.Buffer
		w.Must(render.JSON(&text, result))
		fmt.Fprintln(&text, err)
		for _, step := range result.Steps {
			fmt.Fprintln(&text, step.Before, step.After)
		}
		for _, one := range err.(interface{ Unwrap() []error }).Unwrap() {
			for ; one != nil; one = errors.Unwrap(one) {
				fmt.Fprintf(&text, "%v %+[1]v\n", one)
				if status, ok := one.(apierrors.APIStatus); ok {
					fmt.Fprintf(&text, "%+v\n", status.Status())
				}
			}
		}
		if line := leak(text.String()); line != "" {
			t.Errorf("a value is in the result: %.1500s", line)
		}
		all.Write(text.Bytes())
	}
	events := w.Server.Kubectl(t, "get", "events", "-n", w.Namespace, "-o", "yaml")
	w.Must(logFile.Close())
	log, err := os.ReadFile(logFile.Name())
	w.Must(err)
	if line := leak(events + string(log)); line != "" {
		t.Errorf("a value is in an Event or the log: %.1500s", line)
	}
	for _, want := range []string{"denied the request", `"conflicts"`, `"drift"`, `"recreate"`, "OwnershipRefused", "***"} {
		if !strings.Contains(all.String()+events, want) {
			t.Errorf("no step came to %s, so that case was not checked", want)
		}
	}
}

func TestNoSecretValueLeavesTheProgram(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	file := w.manifestFile(w.troubledSecrets()...)
	dump := w.file("dump.yaml", []byte(w.Server.Kubectl(t, "get", "secrets", "-n", w.Namespace, "-o", "yaml", "--show-managed-fields")))
	line := strings.Repeat(canary, 3)
	broken := ""
	for _, text := range []string{"a: \"" + line, "a: " + line + ": x", "a: *" + line, "a: !" + line + " x", "a: !!int " + line, "a: !!binary -" + line,
		"a: {{" + line + "}}", "a: " + line + "\n  a: " + line, "a: \"\\q" + line + "\"", "a:\n\t" + line, "a: @" + line, "<<: " + line} {
		broken += " -f " + w.file("broken.yaml", []byte("apiVersion: v1\nkind: Secret\nmetadata: {name: broken}\nstringData:\n  "+text+"\n"))
	}
	broken += " -f " + w.file("broken.json", []byte(`{"kind": "Secret", "stringData": {"a": `+line+`}}`))
	backup := filepath.Join(t.TempDir(), "backup")
	const consents = " --force-conflicts --adopt --revert --recreate --keep-going --take-over=kubectl-client-side-apply"
	run := func(t *testing.T, command string) {
		command = strings.NewReplacer("FILE", file, "DUMP", dump, "BROKEN", broken, "BACKUP", backup, "US", "--field-manager="+us).Replace(command)
		p := w.in(t).program(w.Server.Kubeconfig(), strings.Fields(command)...)
		w.Must(p.Start())
		p.wait(t)
		output := p.stdout.String() + p.stderr.String()
		if strings.Contains(output, "--help'") || !strings.Contains(strings.ToLower(output), "secret") && !strings.Contains(output, "broken") {
			t.Errorf("the command did not get as far as the Secrets:\n%s", output)
		}
		if line := leak(output); line != "" {
			t.Errorf("a value is in the output: %.1500s", line)
		}
		w.Check(filepath.WalkDir(p.home, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			info, _ := entry.Info()
			saved := strings.Contains(path, "recreated") && !strings.Contains(strings.ToLower(strings.TrimPrefix(path, p.home)), "cache") && info.Mode().Perm() == 0o600
			if leak(string(content)) != "" && !saved {
				t.Errorf("a value is in %s", path)
			}
			return err
		}))
	}
	g := atOnce(t, 3)
	for _, command := range []string{
		"diff -f FILE US", "diff -f FILE US -o markdown" + consents, "diff -f FILE US" + consents, "apply BROKEN",
		"blame secrets", "blame secrets -o json", "blame -f DUMP",
		"audit secrets", "audit secrets -o json", "audit secrets -o html",
	} {
		g.run(command, func(t *testing.T) { run(t, command) })
	}
	g.Wait()
	for _, command := range []string{
		"repair secret/hook-warns-interrupted secret/hook-denies-interrupted -o json",
		"apply -f FILE US --set=all --backup BACKUP" + consents,
		"restore BACKUP",
		"transfer secret/hook-warns secret/conflicting --from us --to other",
		"transfer secret/hook-denies --from us --to other",
		"delete --set=hook-warns-pruned US",
		"delete --set=hook-denies-pruned US",
	} {
		t.Run(command, func(t *testing.T) { run(t, command) })
	}
}
