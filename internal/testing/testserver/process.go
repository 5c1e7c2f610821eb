package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// process is a child that cannot outlive us.
type process struct {
	name  string
	log   string
	cmd   *exec.Cmd
	ended chan struct{}
}

func (s *Server) startProcess(name string, args []string) (*process, error) {
	programs := startEnv
	if s.options.DefaultVersion {
		programs.version = ""
	}
	path, err := programs.find(name)
	if err != nil {
		return nil, err
	}
	p := &process{name: name, log: filepath.Join(s.dir, name+".log"), cmd: exec.Command(path, args...), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	release, err := killIfWeDie(p.cmd.Process)
	if err != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		return nil, fmt.Errorf("watch over %s: %w", name, err)
	}
	go func() {
		_ = p.cmd.Wait()
		release()
		close(p.ended)
	}()
	return p, nil
}

// stop kills the process and waits for it. It accepts one that never started.
func (p *process) stop() {
	if p != nil {
		_ = p.cmd.Process.Kill()
		<-p.ended
	}
}

func (p *process) logTail() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
