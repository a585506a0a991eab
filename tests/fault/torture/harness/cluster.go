package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"mq/tests/torture/history"
)

// Three machines each run a broker, a coordinator and a member of etcd. The fourth has a broker
// alone, so that replicas have somewhere to move.
const (
	brokerCount = 4
	quorumCount = 3
)

// The short times let followers be dropped and logs be compacted within one storm.
var clusterSettings = []string{
	"broker.session.timeout.ms=2000",
	"replica.lag.time.max.ms=3000",
	"log.roll.ms=10000",
	"log.cleaner.max.compaction.lag.ms=10000",
	"log.cleaner.delete.retention.ms=5000",
}

type daemon struct {
	name      string
	machine   int // from 1; also a broker's id
	host      string
	port      int
	arguments []string
	disk      *disk    // coordinators have none
	clock     *os.File // etcd has none, since Go takes no preload
	output    *os.File // etcd's, which is kept out of the log

	claim         sync.Mutex // held by whoever starts, stops or pauses it; guards what follows
	process       *process
	errorsAtStart int
	spoiled       int // times that its disk was damaged
}

var brokers, coordinators, members, daemons []*daemon

func (d *daemon) address() string { return fmt.Sprintf("%s:%d", d.host, d.port) }

func each[T any](daemons []*daemon, what func(*daemon) T) (all []T) {
	for _, d := range daemons {
		all = append(all, what(d))
	}
	return all
}

func addressesOf(daemons []*daemon) []string { return each(daemons, (*daemon).address) }

func hostsOf(daemons ...*daemon) []string {
	return each(daemons, func(d *daemon) string { return d.host })
}

func everyHost() []string { return append(hostsOf(daemons...), clientsHost) }

func addDaemons(kind string, count, port int) (added []*daemon) {
	for machine := 1; machine <= count; machine++ {
		d := &daemon{name: fmt.Sprint(kind, machine), machine: machine, port: port}
		d.host = fmt.Sprintf("198.18.%d.%d", port%10, 10+machine)
		addHost(d.name, d.host)
		added = append(added, d)
	}
	daemons = append(daemons, added...)
	return added
}

func (d *daemon) shiftClock(shift time.Duration) {
	got(d.clock.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(shift/time.Second)), 0))
}

func (d *daemon) configureMQ(program string, options ...string) {
	d.clock = got(os.Create("/run/" + d.name + ".clock"))
	d.shiftClock(0)
	d.arguments = append([]string{"env", "MQ_TEST_CLOCK=" + d.clock.Name(),
		"LD_PRELOAD=" + filepath.Join(*helpers, "false-clock.so"),
		program, "--insecure", "--listen", d.address()}, options...)
}

func (d *daemon) url() string     { return "http://" + d.address() }
func (d *daemon) peerURL() string { return "http://" + d.host + ":2380" }

func (d *daemon) configureEtcd() {
	peers := each(members, func(d *daemon) string { return d.name + "=" + d.peerURL() })
	d.output = got(os.Create(d.name + ".log"))
	d.arguments = []string{"env", "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH, *etcd,
		"--name", d.name, "--data-dir", d.disk.path,
		"--listen-client-urls", d.url(), "--advertise-client-urls", d.url(),
		"--listen-peer-urls", d.peerURL(), "--initial-advertise-peer-urls", d.peerURL(),
		"--initial-cluster", strings.Join(peers, ",")}
}

func startCluster() {
	startNetwork()
	brokers = addDaemons("broker", brokerCount, 9092)
	coordinators = addDaemons("coord", quorumCount, 9091)
	members = addDaemons("etcd", quorumCount, 2379)
	for i, d := range slices.Concat(brokers, members) {
		d.disk = mountDisk(d.name, *seed*100+uint64(i))
	}
	for _, d := range members {
		d.configureEtcd()
	}
	for _, d := range coordinators {
		d.configureMQ("mq-coordd", "--etcd", strings.Join(each(members, (*daemon).url), ","))
		for _, setting := range clusterSettings {
			d.arguments = append(d.arguments, "--set", setting)
		}
	}
	for _, d := range brokers {
		d.configureMQ(*brokerd, "--id", fmt.Sprint(d.machine), "--dir", d.disk.path,
			"--coord", strings.Join(addressesOf(coordinators), ","))
	}
	for _, d := range daemons {
		d.start()
	}
	go supervise()
}

func (d *daemon) start() {
	cmd := command(onHost(d.name, d.arguments...)...)
	if d.output != nil {
		cmd.Stderr = d.output
	}
	if d.disk != nil {
		d.errorsAtStart = d.disk.errors()
	}
	log.Printf("starting %s", d.name)
	d.process = start(d.name, cmd)
}

// judgeEnd waits for the process. A broker may give up over its disk, and for nothing else.
func (d *daemon) judgeEnd(allowed ...int) {
	status := d.process.status()
	log.Printf("%s has ended with %d", d.name, status)
	switch {
	case slices.Contains(allowed, status) || slices.Contains(members, d):
	case status == 1 && d.disk != nil && d.disk.errors() > d.errorsAtStart:
	case status == damaged && d.spoiled >= 2 && strings.Contains(d.process.said, "'identity' and 'cluster'"):
		d.disk.wipe(nil) // as its operator would, since it no longer knows whose it is
	default:
		complain(history.Failure, "%v", d.process)
	}
}

// revive starts the daemon again if it has ended by itself.
func (d *daemon) revive() {
	if !d.process.running() {
		d.judgeEnd()
		d.start()
	}
}

// supervise does a service manager's job for the daemons that no fault is holding.
func supervise() {
	for range time.Tick(300 * time.Millisecond) {
		for _, d := range daemons {
			if d.claim.TryLock() {
				d.revive()
				d.claim.Unlock()
			}
		}
	}
}

func (d *daemon) kill() {
	d.process.signal(syscall.SIGKILL)
	d.judgeEnd(killed)
}

func (d *daemon) stop() {
	d.process.signal(syscall.SIGTERM)
	if d.process.endsWithin(patience) {
		d.judgeEnd(0, terminated)
	} else {
		complain(history.Stuck, "%s does not stop", d.name)
		d.kill()
	}
}

// saveDisks copies the brokers' files, which would go with the sandbox. The brokers may be at work.
func saveDisks() {
	for _, d := range brokers {
		run("", "cp", "-r", d.disk.path, d.name)
	}
}
