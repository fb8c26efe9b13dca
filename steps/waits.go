package steps

import (
	"reflect"
	"runtime"
	"slices"
)

// stockWaits fills the runtime's stock of the records with which goroutines wait on channels. A goroutine takes
// them from its processor's cache and may give them to another's, which passes some on only once it has 128.
// Until all caches can be full, a step would so allocate now and then. A select takes one for each case.
func stockWaits() {
	const cached, mostCases = 128, 1 << 16
	wake := make(chan struct{})
	go func() {
		// This succeeds only once the select below waits.
		for {
			select {
			case wake <- struct{}{}:
				return
			default:
				runtime.Gosched()
			}
		}
	}()
	receive := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(wake)}}
	reflect.Select(slices.Repeat(receive, min(cached*(runtime.GOMAXPROCS(0)+1), mostCases)))
}
