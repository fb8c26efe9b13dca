package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

func sharingDevices(t *testing.T, n, threads int) (*cores, []*processor) {
	shared, devices := new(cores), make([]*processor, n)
	for i := range devices {
		devices[i] = newProcessor(simd.Plain, threads, 0)
		devices[i].shareWith(shared, n)
	}
	t.Cleanup(func() {
		for _, p := range devices {
			p.Close()
			p.Close()
		}
		if idle, working, teams := shared.idle.Load(), shared.working.Load(), len(*shared.teams.Load()); idle != 0 || working != 0 || teams != 0 {
			t.Errorf("closed devices leave %d idle threads, %d devices at work and %d teams", idle, working, teams)
		}
	})
	return shared, devices
}

func TestLentThreadsAreSharedAmongThoseAtWork(t *testing.T) {
	shared, devices := sharingDevices(t, 6, 2)
	for waiting, want := range []int{2, 2, 3, 4, 6, 8} {
		shared.idle.Add(int32(2 * waiting))
		shared.working.Add(int32(-waiting))
		if got := devices[0].threadsNow(); got != want {
			t.Errorf("with %d devices waiting a kernel has %d threads, want %d", waiting, got, want)
		}
		shared.idle.Add(int32(-2 * waiting))
		shared.working.Add(int32(waiting))
	}
}

func TestAWaitingDeviceComputesForAnother(t *testing.T) {
	_, devices := sharingDevices(t, 2, 1)
	var busy atomic.Int32
	var served atomic.Int64
	var lender sync.WaitGroup
	busy.Store(1)
	lender.Go(func() {
		for busy.Load() > 0 {
			served.Add(int64(devices[1].Lend(&busy)))
		}
	})
	// The parts wait for each other, so this ends only if the lender takes one.
	var started sync.WaitGroup
	started.Add(2)
	devices[0].team.Run(jobOf(func() { started.Done(); started.Wait() }), 2)
	for devices[0].threadsNow() != 2 {
		runtime.Gosched()
	}
	busy.Store(0)
	if lender.Wait(); served.Load() <= 0 {
		t.Error("the lender reports no time")
	}
}

func TestALenderGivesUpWhereNoWorkComes(t *testing.T) {
	_, devices := sharingDevices(t, 2, 3)
	var stuck atomic.Int32
	stuck.Store(1)
	if served := devices[0].Lend(&stuck); served != 0 {
		t.Errorf("waiting counted as %v of computing", served)
	}
}

type jobOf func()

func (f jobOf) Run(int) { f() }
