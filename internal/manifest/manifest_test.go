package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func account(name string) string {
	return "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: " + name + "\n"
}

// inFolder writes files into a new folder and makes it the working one.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func stdin(text string) Sources { return Sources{Paths: []string{"-"}, Stdin: strings.NewReader(text)} }

func wantObjects(t *testing.T, manifests []Manifest, want ...string) {
	t.Helper()
	var got []string
	for _, m := range manifests {
		got = append(got, fmt.Sprintf("%s:%d %s %s/%s", filepath.ToSlash(m.File), m.Line, m.Object.GetAPIVersion(), m.Object.GetKind(), m.Object.GetName()))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func wantError(t *testing.T, err error, want ...string) {
	t.Helper()
	var got []string
	if err != nil {
		got = strings.Split(filepath.ToSlash(err.Error()), "\n")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFolderGivesItsManifestsInOrder(t *testing.T) {
	inFolder(t, map[string]string{
		"d/B.YAML": account("b"), "d/a.yml": "# note\n" + account("a"), "d/sub/c.yaml": account("c"), "other.txt": account("named"),
		"d/README.md": "# Notes", "d/._B.YAML": "\x00\x05\x16\x07", "d/.git/x.json": "{}", "d/..2024_01/a.yml": account("a"), "d/empty.yaml": "",
	})
	if err := os.Symlink(filepath.Join("..", "other.txt"), "d/link.yaml"); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(".", "d/loop"); err != nil {
		t.Fatal(err)
	}
	top := []string{"d/B.YAML:1 v1 ServiceAccount/b", "d/a.yml:2 v1 ServiceAccount/a", "d/link.yaml:1 v1 ServiceAccount/named"}

	manifests, err := Read(Sources{Paths: []string{"d", "*.txt"}})
	wantError(t, err)
	wantObjects(t, manifests, append(top, "other.txt:1 v1 ServiceAccount/named")...)

	manifests, err = Read(Sources{Paths: []string{"d"}, Recursive: true})
	wantError(t, err)
	wantObjects(t, manifests, append(top, "d/sub/c.yaml:1 v1 ServiceAccount/c")...)
}

const lists = `kind: List
apiVersion: v1
items:
- {apiVersion: v1, kind: Secret, metadata: {name: a}}
- kind: List
  items:
  - {apiVersion: v1, kind: Secret, metadata: {name: nested}}
---
{"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [
  {"metadata": {"name": "typed"}}]}
[{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bare"}}]
---
{apiVersion: v1, kind: List, items: null}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: custom}, items: [a, b]}
`

func TestListsGiveTheirItems(t *testing.T) {
	manifests, err := Read(stdin(lists))
	wantError(t, err)
	wantObjects(t, manifests, "stdin:4 v1 Secret/a", "stdin:5 v1 Secret/nested", "stdin:10 apps/v1 Deployment/typed",
		"stdin:11 v1 Secret/bare", "stdin:15 example.com/v1 AllowList/custom")
}

func TestHelmsOutputIsReadAsItComes(t *testing.T) {
	manifests, err := Read(stdin("Pulled: registry.example/web:1.0.0\nDigest: sha256:0a1b\n---\n# Source: web/templates/off.yaml\n\n---\n# Source: web/templates/sa.yaml\n" + account("web")))
	wantError(t, err)
	wantObjects(t, manifests, "stdin:8 v1 ServiceAccount/web")
}

const mistakes = `apiVersion: v1
metadata: {name: no-kind}
---
a: [
---
{kind: Job, metadata: {generateName: run-}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: 2024, namespace: no}}
---
{apiVersion: v1, kind: Secret, metadata: {name: "db-${ENV}"}}
---
hunter2
---
{apiVersion: v1, kind: "Odd\e[2J", metadata: hunter2}
---
password: hunter2
---
`

func TestEveryProblemComesInOneReport(t *testing.T) {
	inFolder(t, map[string]string{"bad.yaml": mistakes + account("good"), "k/kustomization.yaml": "resources: []"})
	manifests, err := Read(Sources{Paths: []string{"bad.yaml", "gone.yaml", "k", "https://example.invalid/a.yaml?token=hunter2", "-", "-"}, Stdin: strings.NewReader("")})
	wantObjects(t, manifests, "bad.yaml:18 v1 ServiceAccount/good")
	wantError(t, err,
		"bad.yaml:1: no-kind: kind is missing",
		"bad.yaml:4: broken YAML: did not find expected node content",
		"bad.yaml:6: Job: apiVersion is missing; metadata.name is missing, and generateName does not work here: an apply needs a fixed name",
		"bad.yaml:8: Namespace: metadata.name must be a string, not an integer: put it in quotes; metadata.namespace must be a string, not a boolean: put it in quotes",
		`bad.yaml:10: "Secret/db-${ENV}": metadata.name holds a template that was not rendered`,
		"bad.yaml:12: expected a Kubernetes object, but found a string",
		`bad.yaml:14: "Odd\x1b[2J": metadata must be a mapping, not a string`,
		"bad.yaml:16: not a Kubernetes object: apiVersion is missing; kind is missing; metadata.name is missing",
		"gone.yaml: no such file or directory",
		"k/kustomization.yaml: this is a kustomization, not a manifest: pass its folder to -k",
		"https://example.invalid/a.yaml: URLs are not fetched: download the file, or pipe it to -f -",
		`stdin: "-" is given twice, but can be read only once`)
}

func TestNoObjectsIsAnErrorThatSaysWhy(t *testing.T) {
	inFolder(t, map[string]string{"deep/sub/a.yaml": account("a"), "text/a.txt": account("a")})
	for want, sources := range map[string]Sources{
		"stdin: no objects found":                           stdin("# nothing\n---\n{kind: List, items: []}"),
		"deep: no objects found: add -R to read subfolders": {Paths: []string{"deep"}},
		"text: no objects found: only files that end in .yaml, .yml or .json are read from a folder": {Paths: []string{"text"}},
	} {
		_, err := Read(sources)
		wantError(t, err, want)
	}
}

func TestALiveDumpIsReadLeniently(t *testing.T) {
	const web = `{"metadata": {"name": "web", "uid": "1", "resourceVersion": "5", "managedFields": [{"apiVersion": "apps/v1"}]}}`
	inFolder(t, map[string]string{
		"b/deployments/shop.json":  "[\n" + web + "]",
		"b/deployments/typed.json": `{"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [` + web + `]}`,
		"b/events.json":            `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}}`,
		"b/version.yaml":           "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\nspec: {versionNumber: 1}\n",
		"b/errors.json":            `["pods is forbidden"]`,
		"b/cut.json":               `{"items": [`,
		"b/unknown.json":           `[{"metadata": {"name": "what"}}]`,
		"b/logs/app.log":           "\xff\xff",
	})
	live, err := ReadLive(Sources{Paths: []string{"b"}, Recursive: true})
	wantError(t, err)
	wantObjects(t, live.Objects, "b/deployments/shop.json:2 apps/v1 Deployment/web", "b/events.json:1 v1 Pod/p")
	wantError(t, live.Skipped.Err(), "b/cut.json:1: broken JSON: unexpected end of JSON input", "b/unknown.json:1: what: apiVersion is missing; kind is missing")

	_, err = ReadLive(Sources{Paths: []string{"b/cut.json", "b/events.json"}})
	wantError(t, err, "b/cut.json:1: broken JSON: unexpected end of JSON input")
	_, err = ReadLive(Sources{Paths: []string{"b/errors.json"}})
	wantError(t, err, "b/errors.json: no objects found")
	_, err = ReadLive(stdin("NAME   READY   AGE\nweb    2/2     3d\n"))
	wantError(t, err, "stdin: no objects found: it is plain text, which kubectl get prints unless it is given -o yaml --show-managed-fields")
}

const damagedDump = `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: good}}
- {apiVersion: v1, kind: Secret, metadata: {}}
- {apiVersion: v1, kind: Secret, metadata: {name: 2024}}
- {apiVersion: v1, kind: Secret}
- hunter2
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, uid: "1"}}
---
[{apiVersion: v1, kind: Pod, metadata: web}, a note]
---
{apiVersion: v1, kind: PodList, items: {metadata: {name: web}}}
---
{apiVersion: v1, kind: PodList, metadata: {resourceVersion: "5"}}
---
{apiVersion: v1, kind: Status, metadata: {}, status: Failure}
`

func TestNoObjectOfADumpIsDroppedWithoutAWord(t *testing.T) {
	live, err := ReadLive(stdin(damagedDump))
	wantError(t, err)
	wantObjects(t, live.Objects, "stdin:4 v1 Secret/good")
	wantError(t, live.Skipped.Err(),
		"stdin:5: Secret: metadata.name is missing",
		"stdin:6: Secret: metadata.name must be a string, not an integer: put it in quotes",
		"stdin:7: Secret: metadata.name is missing",
		"stdin:8: expected a Kubernetes object, but found a string",
		"stdin:10: Pod: metadata.name is missing",
		"stdin:12: Pod: metadata must be a mapping, not a string",
		"stdin:14: PodList: items must be a list, not a mapping")
}

func TestOfTwoCopiesTheOneWithManagedFieldsIsKept(t *testing.T) {
	const start = `{apiVersion: v1, kind: Pod, metadata: {name: p, uid: "1", resourceVersion: "5"`
	live, err := ReadLive(stdin(start + "}}\n---\n" + start + ", managedFields: [{manager: a}]}}\n---\n" + start + "}}"))
	wantError(t, err)
	wantObjects(t, live.Objects, "stdin:3 v1 Pod/p")
}

// fuzzReader checks that a reader gives objects or an error, never neither, and that
// each object can be named, placed and copied.
func fuzzReader(f *testing.F, read func(Sources) ([]Manifest, error)) {
	for _, seed := range []string{account("a"), lists, mistakes, `[{"metadata": {"name": "a", "managedFields": [{"apiVersion": "v1"}]}}]`,
		`{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"a": 1}}}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sources := stdin(text)
		sources.StdinName = "pods.json"
		manifests, err := read(sources)
		if err == nil && len(manifests) == 0 {
			t.Fatal("no objects and no error")
		}
		if err != nil && strings.ContainsAny(err.Error(), "\x1b\r\x00") {
			t.Fatalf("a control character in %q", err)
		}
		for _, m := range manifests {
			if o := m.Object.DeepCopy(); o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" || m.Line < 1 || m.Line > len(text) {
				t.Fatalf("line %d: %v", m.Line, o)
			}
			if _, err := m.Object.MarshalJSON(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzRead(f *testing.F) { fuzzReader(f, Read) }

func FuzzReadLive(f *testing.F) {
	fuzzReader(f, func(sources Sources) ([]Manifest, error) {
		live, err := ReadLive(sources)
		return live.Objects, err
	})
}
