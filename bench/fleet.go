package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// fleet times a scan for drift of many distant sandboxes beside that of one.
func fleet(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("bench fleet", flag.ContinueOnError)
	f := &sandboxes{kubeconfig: api.NewConfig()}
	flags.StringVar(&f.fieldwarden, "fieldwarden", "", "a fieldwarden program to use in place of building one")
	flags.StringVar(&f.sandbox, "sandbox", "", "a fieldwarden-sandbox program to use in place of building one")
	flags.DurationVar(&f.roundTrip, "distance", 30*time.Millisecond, "the round trip to each sandbox")
	flags.IntVar(&f.objects, "objects", 100, "the number of objects in each sandbox")
	clusters := flags.Int("clusters", 20, "the number of sandboxes")
	rounds := flags.Int("rounds", 5, "the turns that each command takes")
	page := flags.String("table", "", "write the table into this Markdown file, between its fleet markers")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || f.objects < 1 || *clusters < 1 || *rounds < 1 {
		return fmt.Errorf("cannot run %q: see -h", args)
	}
	defer f.stop()
	if err := f.start(ctx, *clusters); err != nil {
		return err
	}
	sizes := []int{1, *clusters}
	rows := make([]row, len(sizes))
	for range *rounds {
		for i, size := range sizes {
			s, err := f.scan(ctx, size)
			if err != nil {
				return err
			}
			rows[i].samples = append(rows[i].samples, s)
		}
	}
	base, _, _ := rows[0].summary()
	var table strings.Builder
	fmt.Fprintf(&table, "| Sandboxes, %v away | Time | Range | Of one's |\n|--:|--:|--:|--:|\n", f.roundTrip)
	for i, size := range sizes {
		typical, fastest, slowest := rows[i].summary()
		fmt.Fprintf(&table, "| %d | %s | %s to %s | %.2f |\n", size, seconds(typical.Time), seconds(fastest), seconds(slowest),
			typical.Time.Seconds()/base.Time.Seconds())
	}
	fmt.Print(table.String())
	return writeBetween(*page, "fleet", table.String())
}

// sandboxes are the clusters of a fleet, each behind a delay.
type sandboxes struct {
	fieldwarden, sandbox string
	roundTrip            time.Duration
	objects              int

	dir        string
	names      []string
	kubeconfig *api.Config
	processes  []*exec.Cmd
	proxies    []io.Closer
}

func (f *sandboxes) start(ctx context.Context, clusters int) (err error) {
	if f.dir, err = os.MkdirTemp("", "fieldwarden-bench-"); err != nil {
		return err
	}
	for name, path := range map[string]*string{us: &f.fieldwarden, "fieldwarden-sandbox": &f.sandbox} {
		if *path == "" {
			if *path, err = build(&tool{name: name, source: "../cmd/" + name}, f.dir); err != nil {
				return err
			}
		}
	}
	if err := os.WriteFile(filepath.Join(f.dir, "workload.yaml"), workload(f.objects, 0), 0o600); err != nil {
		return err
	}
	for i := range clusters {
		if err := f.add(ctx, fmt.Sprint("sandbox-", i)); err != nil {
			return err
		}
	}
	return clientcmd.WriteToFile(*f.kubeconfig, filepath.Join(f.dir, "fleet"))
}

// add starts a sandbox, deploys the workload to it, and gives it a context.
func (f *sandboxes) add(ctx context.Context, name string) error {
	file := filepath.Join(f.dir, name)
	process := exec.Command(f.sandbox, "--kubeconfig", file)
	if err := process.Start(); err != nil {
		return err
	}
	f.processes = append(f.processes, process)
	var config *api.Config
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		config, _ = clientcmd.LoadFromFile(file) // It appears once the sandbox is ready.
		return config != nil && config.CurrentContext != "", nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", name, err)
	}
	if _, err := f.run(ctx, file, "apply", "-f", filepath.Join(f.dir, "workload.yaml")); err != nil {
		return err
	}
	current := config.Contexts[config.CurrentContext]
	cluster := config.Clusters[current.Cluster]
	scheme, address, _ := strings.Cut(cluster.Server, "://")
	proxy, err := delayProxy(address, f.roundTrip)
	if err != nil {
		return err
	}
	f.proxies, f.names = append(f.proxies, proxy), append(f.names, name)
	cluster.Server = scheme + "://" + proxy.Addr().String()
	f.kubeconfig.Clusters[name], f.kubeconfig.AuthInfos[name] = cluster, config.AuthInfos[current.AuthInfo]
	f.kubeconfig.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
	return nil
}

func (f *sandboxes) run(ctx context.Context, kubeconfig string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, f.fieldwarden, slices.Concat(args, []string{"--kubeconfig", kubeconfig, "--cache-dir", f.dir})...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("fieldwarden %v: %w\n%s", args, err, &stderr)
	}
	return output, nil
}

// scan times drift on the first sandboxes, and checks that it compared all their objects.
func (f *sandboxes) scan(ctx context.Context, clusters int) (sample, error) {
	start := time.Now()
	output, err := f.run(ctx, filepath.Join(f.dir, "fleet"), "drift", "-A", "-o", "json", "--contexts", strings.Join(f.names[:clusters], ","))
	s := sample{Time: time.Since(start)}
	if err != nil {
		return s, err
	}
	var report struct{ Bases map[string]int }
	if err := json.Unmarshal(output, &report); err != nil {
		return s, err
	}
	if compared := report.Bases["managed-fields"]; compared != clusters*f.objects {
		return s, fmt.Errorf("drift compared %d of %d objects", compared, clusters*f.objects)
	}
	return s, nil
}

func (f *sandboxes) stop() {
	for _, proxy := range f.proxies {
		_ = proxy.Close()
	}
	for _, process := range f.processes {
		_, _ = process.Process.Kill(), process.Wait() // It holds nothing that must be kept.
	}
	_ = os.RemoveAll(f.dir)
}
