package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
)

// Each daemon has a network namespace, joined by a veth pair to the sandbox's own. That is where
// the clients run, and it routes between the daemons and drops what a partition cuts. It has no way
// out. The addresses are from the range that is reserved for tests.
const clientsHost = "198.18.0.1"

// A link is one direction between two hosts.
type link struct{ from, to string }

var firewall = struct {
	sync.Mutex
	cuts map[link]int
}{cuts: map[link]int{}}

func startNetwork() {
	// `ip netns` keeps its names there, which the machine must not see.
	must(syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""))
	must(os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	mustRun("", "ip", "link", "set", "lo", "up")
	mustRun(`table ip torture {
		chain cuts {}
		chain in { type filter hook prerouting priority 0; jump cuts; }
		chain out { type filter hook output priority 0; jump cuts; }
	}
	`, "nft", "-f", "-")
}

func addHost(name, host string) {
	fill := strings.NewReplacer("NAME", name, "HOST", host, "ROUTER", clientsHost).Replace
	mustRun(fill(`netns add NAME
		link add NAME type veth peer name uplink netns NAME
		address add ROUTER peer HOST dev NAME
		link set NAME up`), "ip", "-batch", "-")
	mustRun(fill(`address add HOST peer ROUTER dev uplink
		link set uplink up
		link set lo up
		route add default via ROUTER`), "ip", "-netns", name, "-batch", "-")
}

// onHost turns a command into one that runs there.
func onHost(name string, arguments ...string) []string {
	return append([]string{"nsenter", "--net=/run/netns/" + name}, arguments...)
}

func oneWay(from, to []string) (links []link) {
	for _, a := range from {
		for _, b := range to {
			if a != b {
				links = append(links, link{a, b})
			}
		}
	}
	return links
}

func bothWays(a, b []string) []link { return append(oneWay(a, b), oneWay(b, a)...) }

func changeCuts(links []link, change int) {
	firewall.Lock()
	defer firewall.Unlock()
	for _, link := range links {
		firewall.cuts[link] += change
	}
	targets := map[string][]string{}
	for link, count := range firewall.cuts {
		if count > 0 {
			targets[link.from] = append(targets[link.from], link.to)
		}
	}
	rules := "flush chain ip torture cuts\n"
	for from, to := range targets {
		rules += fmt.Sprintf("add rule ip torture cuts ip saddr %s ip daddr { %s } drop\n", from,
			strings.Join(to, ", "))
	}
	mustRun(rules, "nft", "-f", "-")
}

// cut drops the links' packets in silence. Cuts may overlap.
func cut(links []link) (heal func()) {
	changeCuts(links, 1)
	return func() { changeCuts(links, -1) }
}
