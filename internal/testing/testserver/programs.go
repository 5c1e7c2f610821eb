package testserver

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

const (
	// versionVariable selects the server's version, such as 1.30 or 1.30.3.
	versionVariable = "FIELDWARDEN_TEST_KUBERNETES"
	assetsVariable  = "KUBEBUILDER_ASSETS"

	defaultVersion = "1.34.3"
	etcdPackage    = "etcd=3.4.16"
	helmPackage    = "kubernetes-helm=4.2.0"
	setupEnvtest   = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// startEnv is read before any test can change HOME or PATH for a command of its own.
var startEnv = readEnv()

// finder holds all that decides where programs come from.
type finder struct {
	assets, version, cache      string
	micromamba, envtest, goTool string
}

func readEnv() finder {
	onPath := func(name string) string {
		path, _ := exec.LookPath(name)
		return path
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return finder{
		assets: os.Getenv(assetsVariable), version: os.Getenv(versionVariable), cache: filepath.Join(cache, "fieldwarden-tools"),
		micromamba: onPath("micromamba"), envtest: onPath("setup-envtest"), goTool: onPath("go"),
	}
}

// Find returns the path of etcd, kube-apiserver, kube-controller-manager, kubectl or
// helm. It takes the first of:
//
//   - the folder that KUBEBUILDER_ASSETS names;
//   - conda-forge, if micromamba is on PATH, installed once in the user's cache folder;
//   - setup-envtest, which has neither helm nor kube-controller-manager: those two
//     must then be on PATH.
//
// FIELDWARDEN_TEST_KUBERNETES=1.30 asks for another version of the server, and
// outranks KUBEBUILDER_ASSETS.
func Find(name string) (string, error) { return startEnv.find(name) }

func (f finder) find(name string) (string, error) {
	if f.assets != "" && f.version == "" {
		path, err := programIn(f.assets, name)
		if err == nil {
			return path, nil
		}
		if name == "etcd" || name == "kube-apiserver" {
			return "", fmt.Errorf("%s names a folder with no %s: %w", assetsVariable, name, err)
		}
	}
	if f.micromamba != "" {
		return f.fromConda(name)
	}
	if slices.Contains([]string{"etcd", "kube-apiserver", "kubectl"}, name) {
		return f.fromEnvtest(name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("the tests need %s: put it on PATH or in %s, or put micromamba on PATH and it is installed for you", name, assetsVariable)
	}
	return path, nil
}

func (f finder) fromConda(name string) (string, error) {
	packages := []string{"kubernetes-server=" + cmp.Or(f.version, defaultVersion), etcdPackage}
	if name == "kubectl" || name == "helm" {
		packages = []string{"kubernetes-client=" + defaultVersion, helmPackage}
	}
	prefix := filepath.Join(f.cache, strings.ReplaceAll(strings.Join(packages, "_"), "=", "-"))
	// The mark tells a whole installation from one that was interrupted.
	mark := filepath.Join(prefix, "installed")
	err := f.locked(func() error {
		if _, err := os.Stat(mark); err == nil {
			return nil
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "installing %s from conda-forge in %s\n", strings.Join(packages, " and "), prefix)
		create := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
		if _, err := output(f.micromamba, append(create, packages...)...); err != nil {
			return err
		}
		return os.WriteFile(mark, nil, 0o600)
	})
	if err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	if path, err := programIn(filepath.Join(prefix, "Library", "bin"), name); err == nil {
		return path, nil // conda's layout on Windows
	}
	return programIn(filepath.Join(prefix, "bin"), name)
}

func (f finder) fromEnvtest(name string) (string, error) {
	// setup-envtest does not have every patch release.
	parts := strings.Split(cmp.Or(f.version, defaultVersion), ".")
	version := strings.Join(parts[:min(2, len(parts))], ".") + ".x"
	program, args := f.envtest, []string{"use", version, "--print", "path", "--bin-dir", filepath.Join(f.cache, "envtest")}
	if program == "" {
		program, args = cmp.Or(f.goTool, "go"), append([]string{"run", setupEnvtest}, args...)
	}
	var dir string
	err := f.locked(func() (err error) {
		dir, err = output(program, args...)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("the tests need %s: set %s to its folder, or put micromamba on PATH; the last resort failed: %w", name, assetsVariable, err)
	}
	return programIn(dir, name)
}

// locked keeps the test binaries of one "go test ./..." from installing at once.
func (f finder) locked(install func() error) error {
	if err := os.MkdirAll(f.cache, 0o750); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(filepath.Join(f.cache, "lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	return install()
}

func programIn(dir, name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	return exec.LookPath(path)
}

func output(program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
