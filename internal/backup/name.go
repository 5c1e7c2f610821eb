package backup

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// NewName returns an unused name for a backup, in a folder of ours in the user's state folder.
// It makes the folder, which only the user can read.
func NewName(folder string, now time.Time) (string, error) {
	dir, err := stateDir()
	if err == nil {
		dir = filepath.Join(dir, "fieldwarden", folder)
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("making the folder for the backup: %w", err)
	}
	return filepath.Join(dir, now.UTC().Format("20060102-150405")+"-"+strings.ToLower(rand.Text()[:8])+".backup"), nil
}
