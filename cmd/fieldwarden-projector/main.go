// Command fieldwarden-projector is an aggregated API server for the kinds of a projection file.
package main

import (
	"os"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"
)

func main() {
	command := newCommand()
	command.SetContext(genericapiserver.SetupSignalContext())
	if err := cli.RunNoErrOutput(command); err != nil {
		command.PrintErrln("fieldwarden-projector:", err)
		os.Exit(2)
	}
}
