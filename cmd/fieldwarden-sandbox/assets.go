package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

func newAssetsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "assets",
		Short: "Print a folder that runs envtest suites on the sandbox",
		Long: `Print a folder for KUBEBUILDER_ASSETS, whose kube-apiserver and etcd are this program.
It is in your cache folder, and also links to the kubectl on your PATH.

Set ` + controllersVariable + `=true for the tests to collect garbage and delete namespaces,
and ` + readyWorkloadsVariable + `=true to report workloads as ready.`,
		Example: "  KUBEBUILDER_ASSETS=$(fieldwarden-sandbox assets) go test ./...",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			folder, err := installAssets()
			if err != nil {
				return fmt.Errorf("making the folder of assets: %w", err)
			}
			fmt.Fprintln(cmd.OutOrStdout(), folder)
			return nil
		},
	}
}

// installAssets keeps a folder for each place where the program is installed, so that an upgrade replaces the files in it.
func installAssets() (folder string, err error) {
	self, selfErr := os.Executable()
	cache, cacheErr := os.UserCacheDir()
	if err := errors.Join(selfErr, cacheErr); err != nil {
		return "", err
	}
	place := sha256.Sum256([]byte(self))
	folder = filepath.Join(cache, "fieldwarden", "assets", fmt.Sprintf("%x", place[:6]))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	// Each file is made aside and renamed, because other test runs may be using the folder.
	drafts, err := os.MkdirTemp(folder, ".draft-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(drafts) }()
	install := func(name, source string, create func(source, target string) error) error {
		if runtime.GOOS == "windows" {
			name += ".exe"
		}
		draft, target := filepath.Join(drafts, name), filepath.Join(folder, name)
		if isCopy(source, target) {
			return nil
		}
		if err := create(source, draft); err != nil {
			return err
		}
		return os.Rename(draft, target)
	}
	for name := range standIns {
		if err := install(name, self, linkOrCopy); err != nil {
			return "", err
		}
	}
	if kubectl, err := exec.LookPath("kubectl"); err == nil {
		_ = install("kubectl", kubectl, os.Symlink) // few suites run it, and Windows may allow no link
	}
	return folder, nil
}

func isCopy(source, target string) bool {
	from, fromErr := os.Stat(source)
	to, toErr := os.Stat(target)
	return fromErr == nil && toErr == nil && from.Size() == to.Size() && from.ModTime().Equal(to.ModTime())
}

// linkOrCopy makes no symbolic link, because "go run" removes its program when it ends.
func linkOrCopy(source, target string) error {
	if os.Link(source, target) == nil {
		return nil
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
}
