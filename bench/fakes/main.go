// Command fakes measures fakecluster against its peers.
//
//	go run ./fakes score      the conformance suite's score for each fake, as Markdown
//	go run ./fakes failures   the same runs, with each scenario that fails and why
//	go run ./fakes startup    start-up time and memory, beside envtest's
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func main() {
	klog.SetLogger(klog.Logger{})
	log.SetLogger(klog.Logger{})
	rounds := flag.Int("rounds", 3, "how often startup starts envtest")
	flag.Parse()
	if err := run(context.Background(), flag.Args(), max(*rounds, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "fakes:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, rounds int) error {
	if len(args) == 1 {
		switch args[0] {
		case "score":
			return score(ctx, printTable)
		case "failures":
			return score(ctx, printFailures)
		case "startup":
			return startup(ctx, rounds)
		}
	}
	return errors.New("usage: fakes [-rounds N] score|failures|startup")
}
