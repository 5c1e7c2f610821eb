// Command fieldwarden-sandbox serves a fake Kubernetes API server on a loopback
// port, for kubectl, fieldwarden and any other client to try things on.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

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
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fieldwarden-sandbox:", err)
		os.Exit(exitError)
	}
}
