package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// lines is a writer that hands over each whole line, without its end.
type lines struct {
	take    func(line []byte)
	partial []byte
}

func (l *lines) Write(text []byte) (int, error) {
	l.partial = append(l.partial, text...)
	for {
		line, rest, found := bytes.Cut(l.partial, []byte{'\n'})
		if !found {
			return len(text), nil
		}
		l.take(line)
		l.partial = rest
	}
}

// command gives the program nothing of the user's settings or proxies. A sanitizer's finding must
// not look like an ordinary exit.
func command(arguments ...string) *exec.Cmd {
	cmd := exec.Command(arguments[0], arguments[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "XDG_CONFIG_HOME=" + got(os.Getwd()),
		"ASAN_OPTIONS=abort_on_error=1", "UBSAN_OPTIONS=abort_on_error=1",
		"MQ_BROKER=" + strings.Join(addressesOf(brokers), ",")}
	return cmd
}

type process struct {
	name  string
	cmd   *exec.Cmd
	ended chan struct{}
	said  string // its standard error, once it has ended
}

// start logs what the program says, unless that has somewhere else to go.
func start(name string, cmd *exec.Cmd) *process {
	p := &process{name: name, cmd: cmd, ended: make(chan struct{})}
	if cmd.Stderr == nil {
		cmd.Stderr = &lines{take: func(line []byte) {
			log.Printf("[%s] %s", name, line)
			p.said += string(line) + "\n"
		}}
	}
	must(cmd.Start())
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(p.ended)
	}()
	return p
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// signal says whether there was still a process to send it to.
func (p *process) signal(signal syscall.Signal) bool {
	return p.cmd.Process.Signal(signal) == nil
}

// What status gives for a process that a signal ended, as in the shell.
const (
	killed     = 128 + int(syscall.SIGKILL)
	terminated = 128 + int(syscall.SIGTERM)
)

// Exit statuses of mq's programs.
const (
	damaged  = 3
	tryAgain = 75
)

// status waits for the end.
func (p *process) status() int {
	<-p.ended
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// String describes a process that has ended.
func (p *process) String() string {
	return fmt.Sprintf("%s ended with %d: %q", p.name, p.status(), p.said[max(len(p.said)-300, 0):])
}

// run returns the program's output and status.
func run(input string, arguments ...string) (string, int) {
	var output strings.Builder
	cmd := command(arguments...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(input), &output
	status := start(arguments[0], cmd).status()
	return output.String(), status
}

func mustRun(input string, arguments ...string) {
	cmd := command(arguments...)
	cmd.Stdin = strings.NewReader(input)
	if p := start(arguments[0], cmd); p.status() != 0 {
		die("%v", p)
	}
}

// await polls until the condition holds, and says whether it did in time.
func await(limit time.Duration, condition func() bool) bool {
	for end := time.Now().Add(limit); !condition(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}
