// Command fieldwarden-sandbox serves a fake Kubernetes API server on a loopback
// port, for kubectl, fieldwarden and any other client to try things on. Under the
// names kube-apiserver and etcd, it stands in for those programs in envtest.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

// exitError is fieldwarden's exit code for a bad flag, a bad file or any other error.
const exitError = 2

func main() {
	klog.SetLogger(klog.Logger{}) // upstream logs bad requests, values and all, and their clients are told anyway
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	err := commandFor(os.Args[0]).ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fieldwarden-sandbox:", err)
		os.Exit(exitError)
	}
}

// commandFor chooses by the name under which the program was started.
func commandFor(program string) *cobra.Command {
	if newStandIn, ok := standIns[strings.TrimSuffix(filepath.Base(program), ".exe")]; ok {
		return newStandIn()
	}
	return newCommand()
}
