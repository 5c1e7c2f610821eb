// Package quickhelp answers "kube-apiserver --help" and "etcd --help" for the sandbox, when it is imported.
//
// envtest runs both before each start, to see which flags exist. Initializing the Kubernetes packages for
// them would be a quarter of that start. Go initializes packages in the order of their paths once their
// imports are ready, so this one, which imports almost nothing, runs before most of those.
package quickhelp

import (
	"os"
	"strings"
)

// envtest looks for flags at the start of a line. It must find none, or it would pass --insecure-port.
const text = "This is fieldwarden-sandbox, standing in for a program of envtest. Pass -h for the flags that it honours.\n"

func init() {
	if len(os.Args) != 2 || os.Args[1] != "--help" {
		return
	}
	name := strings.TrimSuffix(os.Args[0][strings.LastIndexAny(os.Args[0], `/\`)+1:], ".exe")
	if name == "kube-apiserver" || name == "etcd" {
		_, _ = os.Stdout.WriteString(text)
		os.Exit(0)
	}
}
