// Package clustertest starts real processes under real launchers, for tests. Its own tests run
// gopipe in them.
//
// Launchers listen on all interfaces, so they run only in network namespaces. .ci/cluster.sh
// installs them and sets the variables that say so.
package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

// Host is a network namespace.
type Host struct {
	name string
	// Address is its address on the link to another host, or else loopback.
	Address string
}

var hosts atomic.Int32

// NewHost returns a host that has only loopback.
func NewHost(t testing.TB) Host {
	t.Helper()
	testenv.Require(t, "GOPIPE_NETNS")
	host := Host{name: fmt.Sprintf("gopipe-%d-%d", os.Getpid(), hosts.Add(1)), Address: "127.0.0.1"}
	ip(t, "netns", "add", host.name)
	t.Cleanup(func() { ip(t, "netns", "delete", host.name) })
	ip(t, "-n", host.name, "link", "set", "lo", "up")
	return host
}

// TwoHosts returns hosts that a cable joins.
func TwoHosts(t testing.TB) [2]Host {
	t.Helper()
	pair := [2]Host{NewHost(t), NewHost(t)}
	ip(t, "-n", pair[0].name, "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", pair[1].name)
	for i := range pair {
		pair[i].Address = fmt.Sprintf("10.77.0.%d", i+1)
		ip(t, "-n", pair[i].name, "address", "add", pair[i].Address+"/24", "dev", "cable")
		ip(t, "-n", pair[i].name, "link", "set", "cable", "up")
	}
	return pair
}

// Unplug cuts the host's cable, so that its connections fall silent without closing.
func (h Host) Unplug(t testing.TB) {
	t.Helper()
	ip(t, "-n", h.name, "link", "set", "cable", "down")
}

// Run returns the command line that runs a command on the host.
func (h Host) Run(command ...string) []string {
	return append([]string{"ip", "netns", "exec", h.name}, command...)
}

func ip(t testing.TB, args ...string) {
	t.Helper()
	if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
		t.Fatalf("ip %v: %v: %s", args, err, output)
	}
}
