//go:build unix

package testserver

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
)

func killIfWeDie(p *os.Process) (release func(), err error) {
	return ifWeDie(`kill -9 "$1"`, strconv.Itoa(p.Pid))
}

func removeIfWeDie(dir string) (release func(), err error) {
	return ifWeDie(`sleep 1; rm -rf "$1"`, dir)
}

// ifWeDie leaves a shell reading a pipe that only we hold. However we end, the kernel
// closes the pipe, and the shell runs the script unless it was released with a line.
func ifWeDie(script, argument string) (release func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", "read -r _ || { "+script+"; }", "sh", argument)
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	// In a group of its own, it survives the Ctrl-C that ends us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		_, _ = io.WriteString(pipe, "\n")
		_ = cmd.Wait()
	}), nil
}
