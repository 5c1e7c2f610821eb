package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// bundleModule has a real bundle with large CRDs. It is read from Go's module cache.
const bundleModule = "github.com/prometheus-operator/prometheus-operator@v0.85.0"

func readBundle(ctx context.Context) ([]byte, error) {
	var module struct{ Dir string }
	report, err := exec.CommandContext(ctx, "go", "mod", "download", "-json", bundleModule).Output()
	if err == nil {
		err = json.Unmarshal(report, &module)
	}
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w\n%s", bundleModule, err, report)
	}
	return os.ReadFile(filepath.Join(module.Dir, "bundle.yaml"))
}
