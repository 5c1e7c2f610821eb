package cli

import (
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/fieldwarden/fieldwarden/internal/testing/doctest"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// TestDocs runs the sessions of every page that asks for it.
func TestDocs(t *testing.T) {
	t.Parallel()
	for _, page := range doctest.Pages(t, "../..") {
		if doctest.Wanted(page.Text) {
			t.Run(filepath.Base(page.Path), func(t *testing.T) {
				t.Parallel()
				doctest.Run(t, page.Path, page.Text, newNamespace)
			})
		}
	}
}

func TestDocsShowOnlyCommandsThatParse(t *testing.T) {
	doctest.ParseCommands(t, "../..", testRoot)
}

func newNamespace(t *testing.T) (namespace string, env []string) {
	server := testserver.Shared(t)
	namespace = server.Namespace(t)
	config, err := clientcmd.LoadFromFile(server.Kubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	config.Contexts[config.CurrentContext].Namespace = namespace
	home := t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	if err := clientcmd.WriteToFile(*config, kubeconfig); err != nil {
		t.Fatal(err)
	}
	return namespace, append(serverEnv(t, server), "KUBECONFIG="+kubeconfig, "HOME="+home)
}

func TestAPageMatchesOnlyWhatItShows(t *testing.T) {
	for _, c := range []struct {
		shown, output string
		want          bool
	}{
		{"a\n...\nz", "a\nb\nc\nz", true},
		{"wrote it 3 days ago", "wrote it just now", true},
		{"a", "a\nb", false},
		{"a.c", "abc", false},
	} {
		if got := doctest.Matches(c.shown, c.output); got != c.want {
			t.Errorf("Matches(%q, %q) = %v", c.shown, c.output, got)
		}
	}
}
