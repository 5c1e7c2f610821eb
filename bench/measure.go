package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// sample is one run of one command.
type sample struct {
	Time time.Duration
	// Memory is the peak resident size in bytes, or 0 where it is not known.
	Memory   int64
	Requests int
}

const stopwatchCommand = "stopwatch"

// stopwatch runs a command and prints its sample. It is a small process of its own
// because Linux counts a parent's peak memory into that of a child which it starts.
func stopwatch(path string, args []string) error {
	cmd := exec.Command(path, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	start := time.Now()
	// drift exits 1 when it has found some.
	if err := cmd.Run(); err != nil && (!slices.Contains(args, "drift") || cmd.ProcessState.ExitCode() != 1) {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(sample{Time: time.Since(start), Memory: peakMemory(cmd.ProcessState)})
}

// measure runs a tool as a whole command, which must succeed.
func (l *lab) measure(ctx context.Context, t *tool, j job, args []string) (sample, error) {
	return l.time(ctx, t, t.arguments(j, args))
}

// time is measure for arguments that are complete.
func (l *lab) time(ctx context.Context, t *tool, args []string) (sample, error) {
	self, err := os.Executable()
	if err != nil {
		return sample{}, err
	}
	return l.counting(ctx, func() (s sample, err error) {
		var output bytes.Buffer
		cmd := l.command(self, append([]string{stopwatchCommand, t.path}, args...)...)
		cmd.Stderr = &output
		report, err := cmd.Output()
		if err != nil {
			return s, fmt.Errorf("%s %v failed:\n%s", t.name, args, output.Bytes()[max(0, output.Len()-2000):])
		}
		err = json.Unmarshal(report, &s)
		return s, err
	})
}

// counting adds the number of requests, as the server's audit log has it.
func (l *lab) counting(ctx context.Context, run func() (sample, error)) (sample, error) {
	if err := ctx.Err(); err != nil {
		return sample{}, err
	}
	recorded := l.server.Requests()
	s, err := run()
	if err != nil {
		return sample{}, err
	}
	requests, err := recorded()
	s.Requests = len(requests)
	return s, err
}

var collections = []string{"/api/v1/namespaces/%s/configmaps", "/apis/apps/v1/namespaces/%s/deployments",
	"/api/v1/namespaces/%s/services", "/api/v1/namespaces/%s/secrets", "/api/v1/namespaces/%s/serviceaccounts"}

// floor times what no tool can avoid: a new connection, and one LIST of each kind.
func (l *lab) floor(ctx context.Context, j job) (sample, error) {
	return l.counting(ctx, func() (sample, error) {
		start := time.Now()
		err := listAll(ctx, j, func(_ int, body io.Reader) error {
			_, err := io.Copy(io.Discard, body)
			return err
		})
		return sample{Time: time.Since(start)}, err
	})
}

// verify checks that a tool did the work for which it is about to get credit.
func verify(ctx context.Context, j job, objects, revision int) error {
	return listAll(ctx, j, func(collection int, body io.Reader) error {
		var list struct {
			Items []struct {
				Metadata struct{ Labels map[string]string }
				Data     map[string]string
			}
		}
		if err := json.NewDecoder(body).Decode(&list); err != nil {
			return err
		}
		stored, revised, apps := 0, 0, objects/objectsPerApp
		for _, item := range list.Items {
			if item.Metadata.Labels["app.kubernetes.io/part-of"] == "shop" {
				stored++
			}
			if item.Data["REVISION"] == fmt.Sprint(revision) {
				revised++
			}
		}
		if stored < apps || collection == 0 && revised < apps/changeEvery {
			return fmt.Errorf("%s has %d of %d objects, %d at revision %d", fmt.Sprintf(collections[collection], j.namespace), stored, apps, revised, revision)
		}
		return nil
	})
}

func listAll(ctx context.Context, j job, read func(collection int, body io.Reader) error) error {
	config, err := clientcmd.BuildConfigFromFlags("", j.kubeconfig)
	if err != nil {
		return err
	}
	// A dialer of its own keeps client-go from reusing an earlier connection.
	config.Dial, config.DisableCompression = (&net.Dialer{}).DialContext, true
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, path := range collections {
		group.Go(func() error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+fmt.Sprintf(path, j.namespace), http.NoBody)
			if err != nil {
				return err
			}
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("GET %s: %s", request.URL, response.Status)
			}
			return read(i, response.Body)
		})
	}
	return group.Wait()
}
