// Command envtest compares the sandbox's assets with the real etcd and kube-apiserver. It needs a Unix shell.
//
//	go run ./envtest startup                               envtest's start and stop on each
//	go run ./envtest suites                                five of controller-runtime's own suites on each
//	go run ./envtest -module PATH@VERSION suites PACKAGE…  any module's suites, with its own dependencies
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// A contender is a folder for KUBEBUILDER_ASSETS.
type contender struct{ name, assets string }

// bench is one run of this command.
type bench struct {
	dir           string
	real, sandbox contender
}

func main() {
	log.SetLogger(klog.Logger{})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "envtest:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	program := flag.String("sandbox", "", "a fieldwarden-sandbox program to use in place of building one")
	module := flag.String("module", "", "take the suites from this `PATH@VERSION`, and not from our own version of controller-runtime")
	rounds := flag.Int("rounds", 5, "how often startup starts each")
	flag.Parse()
	if verb := flag.Arg(0); verb != "startup" && verb != "suites" {
		return errors.New("usage: envtest [FLAGS] startup|suites [PACKAGE]")
	}
	b := &bench{}
	if b.dir, err = os.MkdirTemp("", "fieldwarden-envtest-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()
	if err := errors.Join(b.prepareReal(), b.prepareSandbox(ctx, *program)); err != nil {
		return err
	}
	if flag.Arg(0) == "startup" {
		return b.startup(max(*rounds, 1))
	}
	return b.suites(ctx, *module, flag.Args()[1:])
}

// prepareReal wraps kube-apiserver in a script, so that it keeps to loopback and never dials a cluster IP.
func (b *bench) prepareReal() error {
	b.real = contender{"envtest", filepath.Join(b.dir, "real")}
	if err := os.Mkdir(b.real.assets, 0o700); err != nil {
		return err
	}
	for name, flags := range map[string]string{
		"kube-apiserver": "--enable-aggregator-routing=true --advertise-address=127.0.0.1 --endpoint-reconciler-type=none",
		"etcd":           "", "kubectl": "",
	} {
		program, err := testserver.Find(name)
		if err != nil {
			return err
		}
		script := fmt.Sprintf("#!/bin/sh\nexec %s \"$@\" %s\n", shell.Quote(program), flags)
		if err := os.WriteFile(filepath.Join(b.real.assets, name), []byte(script), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) prepareSandbox(ctx context.Context, given string) error {
	program := cmp.Or(given, filepath.Join(b.dir, "fieldwarden-sandbox"))
	if given == "" {
		if _, err := output(exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", program, "./cmd/fieldwarden-sandbox")); err != nil {
			return err
		}
	}
	command := exec.CommandContext(ctx, program, "assets")
	command.Env = append(os.Environ(), "HOME="+b.dir, "XDG_CACHE_HOME="+b.dir, "PATH="+b.real.assets)
	assets, err := output(command)
	b.sandbox = contender{"sandbox", assets}
	return err
}

// output runs a command that must succeed.
func output(command *exec.Cmd) (string, error) {
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", command, err)
	}
	return strings.TrimSpace(string(text)), nil
}
