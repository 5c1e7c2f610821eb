package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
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
