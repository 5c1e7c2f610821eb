package backup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
)

// longestName leaves room for a suffix within the limit of file systems.
const longestName = 150

// SaveSingle writes an object as YAML to a new file in dir that only the user can
// read, and returns once that is on disk. An empty dir means fieldwarden/recreated
// in the user's state folder.
func SaveSingle(dir string, object *unstructured.Unstructured) (file string, err error) {
	text, err := yaml.Marshal(object.Object)
	if err != nil {
		return "", err
	}
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(ownership.RefOf(object.Object).String()))
	f, err := createIn(dir, "recreated", name[:min(len(name), longestName)]+"-*.yaml")
	if err != nil {
		return "", err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	syncFolder(filepath.Dir(f.Name()))
	return f.Name(), nil
}

// Temporary makes an empty file for a backup in dir. An empty dir means
// fieldwarden/rollback in the user's state folder.
func Temporary(dir string) (file string, err error) {
	f, err := createIn(dir, "rollback", "*.backup")
	if err != nil {
		return "", err
	}
	return f.Name(), f.Close()
}

// createIn makes a new private file in dir, or else in a folder of ours in the user's state folder.
func createIn(dir, stateFolder, pattern string) (*os.File, error) {
	if dir == "" {
		state, err := stateDir()
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(state, "fieldwarden", stateFolder)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, pattern)
}

// stateDir is the user's folder for what a program must not lose. The cache folder
// is no place for an only copy or a Secret: cleaners empty it, and CI uploads it.
func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
