// The harness runs a cluster of real processes under faults, with clients at work, and checks what
// the clients saw. `make torture` builds and starts it; mq-guarantees(7) says what it does.
//
//	rounds.go    the course of a run: storms of faults, with a recovery after each
//	faults.go    the faults
//	cluster.go   the daemons; each has a network.go host, and a disk.go or a false clock
//	workload.go  the topics, and the clients: tools.go has mq's, franz.go a third party's
//	admin.go     moves replicas, and looks at the cluster as an operator would
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"mq/tests/torture/history"
)

var (
	seed     = flag.Uint64("seed", rand.Uint64N(1e6), "picks the faults")
	duration = flag.Duration("time", time.Minute, "begin no round after this long")
	count    = flag.Int("faults", 0, "instead, go on until so many faults have struck")
	only     = flag.String("only", "", "the kinds of fault to use, with commas between")
	expected = flag.String("expect", "", "succeed only on finding one of these kinds of violation")
	runs     = flag.String("runs", ".", "the directory in which a failed run leaves its own")
	brokerd  = flag.String("brokerd", "mq-brokerd", "the broker")
	etcd     = flag.String("etcd", "etcd", "the etcd server")
	helpers  = flag.String("helpers", ".", "the directory of faulty-disk and false-clock.so")
)

// patience bounds every wait for recovery. It only turns a hang into a failure.
const patience = 2 * time.Minute

// past is the history of the run.
var past *history.History

const sandboxed = "torture-sandbox"

// enterSandbox runs this program again as the first process of new namespaces. However that ends,
// the kernel then removes every process, mount, interface and firewall rule that it made.
func enterSandbox() {
	runtime.LockOSThread() // the child dies with the thread that started it
	child := exec.Command("/proc/self/exe", os.Args[1:]...)
	child.Args[0], child.Stdout, child.Stderr = sandboxed, os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig:    syscall.SIGKILL,
		Setsid:       true, // job control would hang up on the processes that it pauses
	}
	if err := child.Start(); err != nil {
		die("cannot make namespaces, which takes root: %v", err)
	}
	if child.Wait() != nil {
		os.Exit(1)
	}
}

// die is for trouble with the harness itself.
func die(format string, arguments ...any) {
	fmt.Fprintf(os.Stderr, "torture: "+format+"\n", arguments...)
	os.Exit(1)
}

func must(err error) {
	if err != nil {
		die("%v", err)
	}
}

func got[T any](value T, err error) T {
	must(err)
	return value
}

func complain(kind history.Kind, format string, arguments ...any) {
	violation := history.Violationf(kind, format, arguments...)
	log.Print(violation)
	past.Report(violation)
}

// stamped puts the time before each line that is written to it.
type stamped struct{ *bufio.Writer }

func (s stamped) Write(line []byte) (int, error) {
	return fmt.Fprintf(s.Writer, "%s %s", time.Now().Format("15:04:05.000"), line)
}

func isExpected(violation history.Violation) bool {
	return slices.Contains(strings.Split(*expected, ","), string(violation.Kind))
}

func printViolations(violations []history.Violation) {
	counts := map[history.Kind]int{}
	for _, violation := range violations {
		if counts[violation.Kind]++; counts[violation.Kind] <= 5 {
			fmt.Printf("  %v\n", violation)
		}
	}
	if len(violations) > 0 {
		fmt.Printf("  in all: %v\n", counts)
	}
}

// judge prints the outcome, and says whether the run has passed.
func judge(violations []history.Violation) bool {
	name := fmt.Sprintf("%s, seed %d", filepath.Base(*brokerd), *seed)
	if i := slices.IndexFunc(violations, isExpected); i >= 0 {
		fmt.Printf("ok    %s, is caught: %v\n", name, violations[i])
		return true
	}
	passed := *expected == "" && len(violations) == 0
	switch {
	case passed:
		fmt.Printf("ok    %s\n", name)
	case *expected != "":
		fmt.Printf("FAIL  %s, shows no %s\n", name, *expected)
	default:
		fmt.Printf("FAIL  %s\n", name)
	}
	printViolations(violations)
	printTally()
	fmt.Printf("  %s\n", past.Summary())
	return passed
}

func main() {
	flag.Parse()
	if os.Args[0] != sandboxed || os.Getpid() != 1 {
		enterSandbox()
		return
	}
	deck := chooseFaults(*only)
	must(syscall.Mount("proc", "/proc", "proc", 0, ""))
	must(os.MkdirAll(*runs, 0o755))
	directory := got(filepath.Abs(got(os.MkdirTemp(*runs, fmt.Sprintf("seed-%d.", *seed)))))
	must(os.Chdir(directory))
	log.SetOutput(got(os.Create("log")))
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	trace := stamped{bufio.NewWriter(got(os.Create("history")))}
	past = history.New(topics(), trace)

	passed := judge(torture(deck))
	if !passed {
		past.Freeze()
		must(trace.Flush())
		saveDisks()
		die("the log, the history and the brokers' files are in %s", directory)
	}
	must(os.RemoveAll(directory))
}
