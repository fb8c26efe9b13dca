// Package kerneltable holds the kernels that one kind of device has.
package kerneltable

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/gopipe/gopipe/device"
)

// Table is safe for concurrent use. Its map is replaced rather than changed, so that a launch takes no lock.
type Table struct {
	// Driver names the kind of device in messages.
	Driver string

	adding  sync.Mutex
	kernels atomic.Pointer[map[device.Kernel]any]
}

// Add stores what Stream.Lookup returns for k. It panics if k is taken.
func (t *Table) Add(k device.Kernel, run any) {
	t.adding.Lock()
	defer t.adding.Unlock()
	if t.Lookup(k) != nil {
		panic(fmt.Sprintf("%s: kernel %v is registered twice: give one of them another name", t.Driver, k))
	}
	kernels := map[device.Kernel]any{k: run}
	if old := t.kernels.Load(); old != nil {
		maps.Copy(kernels, *old)
	}
	t.kernels.Store(&kernels)
}

// Lookup returns what was added for k, or nil.
func (t *Table) Lookup(k device.Kernel) any {
	if kernels := t.kernels.Load(); kernels != nil {
		return (*kernels)[k]
	}
	return nil
}
