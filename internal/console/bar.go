package console

import (
	"fmt"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// plainInterval is the time between lines of progress where there is no terminal to draw on.
const plainInterval = 10 * time.Second

// Bar shows the progress of one task: a bar on a terminal, and otherwise a plain line now and then.
// It is safe for concurrent use, and cheap enough to update for every batch.
type Bar struct {
	console     *Console
	label, unit string
	total       int64
	drawn       *mpb.Bar
	closeOnce   sync.Once

	lock           sync.Mutex
	first, done    int64
	note           string
	began, printed time.Time
}

// BarOptions describes a task.
type BarOptions struct {
	// Label names the task, and Unit what is counted, in the plural.
	Label, Unit string
	// Total is at most 0 where it is unknown. Done is what an earlier run has already done.
	Total, Done int64
}

// Bar begins to show a task's progress. The caller must Close the result.
func (c *Console) Bar(options BarOptions) *Bar {
	now := time.Now()
	b := &Bar{
		console: c, label: Escape(options.Label), unit: options.Unit, total: options.Total,
		first: options.Done, done: options.Done, began: now, printed: now,
	}
	if !c.terminal {
		return b
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.bars++; c.drawing == nil {
		c.drawing = mpb.New(mpb.WithOutput(c.out), mpb.WithAutoRefresh())
	}
	var style mpb.BarFillerBuilder = mpb.BarStyle().Padding(" ")
	if b.total <= 0 {
		style = mpb.SpinnerStyle()
	}
	// A bar made without a total stays until it is closed, even when it is full.
	b.drawn = c.drawing.New(0, style, mpb.BarWidth(24), mpb.PrependDecorators(decor.Name(b.label)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return b.status(time.Now()) })))
	b.drawn.SetTotal(max(b.total, 0), false)
	b.drawn.SetCurrent(b.done)
	return b
}

// Add counts n more units as done.
func (b *Bar) Add(n int64) { b.advance(func() { b.done += n }, time.Now()) }

// Set says how many units are done.
func (b *Bar) Set(done int64) { b.advance(func() { b.done = done }, time.Now()) }

// Note puts text, such as the latest loss, after the counts.
func (b *Bar) Note(text string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.note = Escape(text)
}

func (b *Bar) advance(change func(), now time.Time) {
	b.lock.Lock()
	change()
	done, due := b.done, now.Sub(b.printed) >= plainInterval
	if due {
		b.printed = now
	}
	b.lock.Unlock()
	if b.drawn != nil {
		b.drawn.SetCurrent(done)
	} else if due {
		fmt.Fprintf(b.console, "%s: %s\n", b.label, b.status(now))
	}
}

func (b *Bar) status(now time.Time) string {
	b.lock.Lock()
	defer b.lock.Unlock()
	text := Count(b.done)
	if b.total > 0 {
		text += " of " + Count(b.total)
	}
	text += " " + b.unit
	if b.done > b.first && b.done < b.total {
		left := float64(now.Sub(b.began)) * float64(b.total-b.done) / float64(b.done-b.first)
		text += fmt.Sprintf(", %v left", time.Duration(left).Round(time.Second))
	}
	if b.note != "" {
		text += ", " + b.note
	}
	return text
}

// Close takes the bar off the screen.
func (b *Bar) Close() {
	if b.drawn == nil {
		return
	}
	b.closeOnce.Do(func() {
		c := b.console
		c.lock.Lock()
		defer c.lock.Unlock()
		b.drawn.Abort(true)
		if c.bars--; c.bars == 0 {
			c.drawing.Wait()
			c.drawing = nil
		}
	})
}
