// Command bench measures fieldwarden beside kubectl, Flux's ssa package and Helm, on
// one real API server. Run it from its own folder:
//
//	go run . [flags]          time whole commands; -h lists the flags
//	go run . compare          put each tool through problems of ownership
//	go run . audit            time audit and drift beside kubectl get
//	go run . fleet            time drift on twenty distant sandboxes beside one
//	go run . growth           compare each command's CPU time at one size and ten times that
//	go run . workload N       print the benchmark's N objects
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal("bench: ", err)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	switch {
	case len(args) > 1 && args[0] == stopwatchCommand:
		return stopwatch(args[1], args[2:])
	case len(args) > 0 && args[0] == "compare":
		return compare(ctx, args[1:])
	case len(args) > 0 && args[0] == "audit":
		return audit(ctx, args[1:])
	case len(args) > 0 && args[0] == "growth":
		return growth(ctx, args[1:])
	case len(args) > 0 && args[0] == "fleet":
		return fleet(ctx, args[1:])
	case len(args) == 2 && args[0] == "workload":
		objects, err := strconv.Atoi(args[1])
		if err != nil {
			return fmt.Errorf("the number of objects: %w", err)
		}
		_, err = os.Stdout.Write(workload(objects, 0))
		return err
	default:
		return speed(ctx, args)
	}
}
