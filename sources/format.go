package sources

import (
	"context"
	"sync"

	"github.com/gopipe/gopipe/pipe"
)

// Format is a family of files that can be opened as a source.
type Format struct {
	Name string
	// Match reports whether a file that begins with head (up to 4 KiB, never empty) is of this
	// format. It may read more of the file at path.
	Match func(path string, head []byte) bool
	// Open opens one file. Where the file holds no tags, they count from Options.FirstRow.
	Open func(ctx context.Context, path string, options Options) (pipe.Source, error)
}

// Options adjusts how files are read. The zero value gives the defaults.
type Options struct {
	// Tag names the column that holds the tags; it is then no longer a field.
	Tag string
	// Layout names the arrangement of a file where its content does not tell, such as "sequences".
	Layout string
	// FirstRow is the number of examples in the files before this one.
	FirstRow int64
}

var registry struct {
	sync.Mutex
	formats []Format
}

// Register makes a format known to Open. A format's package calls it when it is imported.
func Register(format Format) {
	registry.Lock()
	defer registry.Unlock()
	registry.formats = append(registry.formats, format)
}
