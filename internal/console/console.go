package console

import (
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"
)

// Console shares one output between lines of text and a progress bar. It is safe for concurrent use.
type Console struct {
	out      io.Writer
	terminal bool

	lock sync.Mutex
	// drawing is set while bars are on the screen, and bars counts them.
	drawing *mpb.Progress
	bars    int
}

// New returns a Console that writes to w, and draws on it only if w is a terminal.
func New(w io.Writer) *Console {
	file, isFile := w.(*os.File)
	return &Console{out: w, terminal: isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

// Write takes whole lines, and shows them above any bar.
func (c *Console) Write(lines []byte) (int, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.drawing != nil {
		// The bars stop taking lines if drawing fails, and no line may be lost to that.
		if n, err := c.drawing.Write(lines); err == nil {
			return n, nil
		}
	}
	return c.out.Write(lines)
}

// Handler returns a log handler that writes to c, in colour on a terminal unless NO_COLOR is set.
func (c *Console) Handler(level slog.Level) slog.Handler {
	return NewHandler(c, HandlerOptions{Level: level, Color: c.terminal && os.Getenv("NO_COLOR") == ""})
}

// Logger returns a logger that writes to c from slog.LevelInfo up.
func (c *Console) Logger() *slog.Logger { return slog.New(c.Handler(slog.LevelInfo)) }
