package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/fieldwarden/fieldwarden/conformance"
)

// startup has the two take turns, so that both meet the same load on the machine.
func (b *bench) startup(rounds int) error {
	starts, stops := map[contender][]time.Duration{}, map[contender][]time.Duration{}
	both := []contender{b.real, b.sandbox}
	for range rounds {
		for _, c := range both {
			start, stop, err := startAndStop(c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			starts[c], stops[c] = append(starts[c], start), append(stops[c], stop)
		}
	}
	fmt.Println("| Assets, with one CRD | Start | Stop |\n|---|---:|---:|")
	for _, c := range both {
		fmt.Printf("| %s | %v | %v |\n", c.name, median(starts[c]), median(stops[c]))
	}
	total := func(c contender) float64 { return float64(median(starts[c]) + median(stops[c])) }
	fmt.Printf("\nThese are medians of %d. The sandbox starts and stops in 1/%.1f of the time.\n", rounds, total(b.real)/total(b.sandbox))
	return nil
}

func startAndStop(c contender) (start, stop time.Duration, err error) {
	if err := os.Setenv("KUBEBUILDER_ASSETS", c.assets); err != nil {
		return 0, 0, err
	}
	env := &envtest.Environment{
		UseExistingCluster: new(false), CRDs: []*apiextensionsv1.CustomResourceDefinition{conformance.CRD()},
		ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: time.Minute,
	}
	began := time.Now()
	_, err = env.Start()
	start = time.Since(began)
	err = errors.Join(err, env.Stop())
	return start, time.Since(began) - start, err
}

func median(values []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)/2].Round(time.Millisecond)
}
