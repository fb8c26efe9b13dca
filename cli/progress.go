package cli

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/steps"
)

// progressBar is the extension that shows each epoch's progress on rank 0's terminal.
type progressBar struct {
	terminal *console.Console
	// leads is true in the process that has rank 0.
	leads atomic.Bool

	mutex sync.Mutex
	bar   *console.Bar
}

func (p *progressBar) Attach(_ context.Context, r *steps.Rank) error {
	if r.Number() == 0 {
		p.leads.Store(true)
		r.Observe(p.show)
	}
	return nil
}

func (p *progressBar) show(report *steps.Report) error {
	if report.EndsEpoch {
		p.close()
		return nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.bar == nil {
		p.bar = p.terminal.Bar(console.BarOptions{
			Label: fmt.Sprint("epoch ", report.Epoch), Unit: "steps", Total: int64(report.EpochSteps), Done: int64(report.EpochStep),
		})
	}
	p.bar.Set(int64(report.EpochStep))
	p.bar.Note(fmt.Sprintf("loss %.3f", report.Loss))
	return nil
}

func (p *progressBar) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.bar != nil {
		p.bar.Close()
		p.bar = nil
	}
}
