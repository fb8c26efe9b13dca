package wire

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Protocol changes whenever the messages do.
const Protocol = 1

const (
	mostHello = 4 << 10
	mostRanks = 1 << 16
)

// Hello is what a process says of itself.
type Hello struct {
	Version            string
	Process, Processes int
	// Ranks counts those in this process.
	Ranks int
	Host  string
	PID   int
}

func (h Hello) where() string { return fmt.Sprintf("process %d on %s", h.PID, h.Host) }

// conflict says why a process cannot be in a job with the hub.
func (h Hello) conflict(hub Hello) error {
	switch {
	case h.Version != hub.Version:
		return fmt.Errorf("rank %d (%s) runs version %s, but rank 0 runs %s: use the same build everywhere",
			h.Process, h.where(), h.Version, hub.Version)
	case h.Processes != hub.Processes || h.Process < 0 || h.Process >= hub.Processes:
		return fmt.Errorf("rank %d (%s) expects %d processes, but rank 0 expects %d: give all the same size",
			h.Process, h.where(), h.Processes, hub.Processes)
	case h.Ranks < 1 || h.Ranks > mostRanks:
		return fmt.Errorf("%s wants %d ranks: give 1 to %d", h.where(), h.Ranks, mostRanks)
	}
	return nil
}

// Welcome is what a process learns once all have come.
type Welcome struct {
	// Ranks counts those of each process.
	Ranks   []int
	Timeout time.Duration
	Hub     Hello
	// HostProcesses and HostRanks count those with this process's host name, and RanksBefore
	// those of them that earlier processes hold.
	HostProcesses, HostRanks, RanksBefore int
}

// welcomes returns each process's.
func welcomes(hellos []Hello, timeout time.Duration) []Welcome {
	all, ranks := make([]Welcome, len(hellos)), make([]int, len(hellos))
	hostProcesses, hostRanks := map[string]int{}, map[string]int{}
	for p, hello := range hellos {
		ranks[p] = hello.Ranks
		all[p] = Welcome{Ranks: ranks, Timeout: timeout, Hub: hellos[0], RanksBefore: hostRanks[hello.Host]}
		hostProcesses[hello.Host]++
		hostRanks[hello.Host] += hello.Ranks
	}
	for p, hello := range hellos {
		all[p].HostProcesses, all[p].HostRanks = hostProcesses[hello.Host], hostRanks[hello.Host]
	}
	return all
}

func parseWelcome(payload []byte, own Hello) (welcome Welcome, err error) {
	if err := json.Unmarshal(payload, &welcome); err != nil {
		return welcome, err
	}
	if len(welcome.Ranks) != own.Processes || welcome.Ranks[own.Process] != own.Ranks || welcome.Timeout <= 0 ||
		slices.Min(welcome.Ranks) < 1 || slices.Max(welcome.Ranks) > mostRanks {
		return welcome, fmt.Errorf("a welcome that does not fit process %d of %d", own.Process, own.Processes)
	}
	return welcome, nil
}
