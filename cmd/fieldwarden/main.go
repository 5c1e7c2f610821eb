// Command fieldwarden applies manifests to a Kubernetes cluster and respects
// who owns what. Installed as kubectl-fieldwarden, it is a kubectl plugin.
package main

import (
	"os"

	"github.com/fieldwarden/fieldwarden/internal/cli"
)

// version is set by -ldflags "-X main.version=...". Without it, the version
// comes from the build's own record.
var version string

func main() {
	os.Exit(cli.Main(version))
}
