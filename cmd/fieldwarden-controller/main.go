// Command fieldwarden-controller reports drift as it happens, and reverts it where asked.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// version is set by the release's build.
var version = "dev"

func main() {
	command := newCommand()
	if err := command.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		command.PrintErrln("fieldwarden-controller:", err)
		os.Exit(2)
	}
}
