package main

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/fieldwarden/fieldwarden/internal/testing/doctest"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func TestDocsShowOnlyCommandsThatParse(t *testing.T) {
	doctest.ParseCommands(t, "../..", newCommand)
}

func TestDocsOfProjectionsRunOnTheSandbox(t *testing.T) {
	server, err := loadProjection(t, []string{redisExample + "helmrelease-crd.yaml"})
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	if err := clientcmd.WriteToFile(server.Kubeconfig("sandbox"), kubeconfig); err != nil {
		t.Fatal(err)
	}
	path := filepath.Dir(testserver.Program(t, "kubectl")) + string(filepath.ListSeparator) + os.Getenv("PATH")
	env := []string{"KUBECONFIG=" + kubeconfig, "HOME=" + home, "PATH=" + path}
	doctest.Play(t, doctest.ReadPage(t, "../..", "docs/projection.md"), "../..", env)
}
