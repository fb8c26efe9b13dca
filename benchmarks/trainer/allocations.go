package main

import (
	"runtime"

	"github.com/gopipe/gopipe/steps"
)

// The readers reach an epoch's end, and the control round the run's, this many steps before the reports do.
const (
	readersAhead = 8
	controlAhead = 2
)

// steadyCount covers the timed steps within epochs: after a warm-up in each, and before its reading ends.
type steadyCount struct {
	Steps       int    `json:"steady_steps"`
	Allocations uint64 `json:"steady_allocations"`

	counting bool
	before   uint64
	stats    runtime.MemStats
}

// after takes note of a step. It stops the process to count only where a steady stretch begins or ends.
func (c *steadyCount) after(p steps.Progress, warmUp, last int) {
	if c.counting {
		c.Steps++
	}
	nextIsSteady := p.EpochStep >= warmUp && p.Step < last-controlAhead && p.EpochStep < p.EpochSteps-readersAhead
	if nextIsSteady == c.counting {
		return
	}
	if runtime.ReadMemStats(&c.stats); c.counting {
		c.Allocations += c.stats.Mallocs - c.before
	}
	c.counting, c.before = nextIsSteady, c.stats.Mallocs
}
