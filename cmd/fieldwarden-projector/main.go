// Command fieldwarden-projector is an aggregated API server for the kinds of a projection file.
package main

import (
	"errors"
	"os"
	"runtime/debug"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"
)

// gcPercent is high because the projector holds almost nothing: at the default, it collects every few requests.
const gcPercent = 400

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	command := newCommand()
	command.SetContext(genericapiserver.SetupSignalContext())
	if err := cli.RunNoErrOutput(command); err != nil {
		command.PrintErrln("fieldwarden-projector:", err)
		if errors.Is(err, errHarmful) {
			os.Exit(1)
		}
		os.Exit(2)
	}
}
