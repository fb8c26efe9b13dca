package output

import (
	"bytes"

	"github.com/gopipe/gopipe/hdf/internal/h5"
	"github.com/gopipe/gopipe/pipe"
)

// variableOverhead is about what a variable-length string takes beside its text.
const variableOverhead = 36

// Names is a list of tags or labels. It is stored with a fixed length, which is quicker to read,
// unless a few long names would make that larger.
type Names struct {
	spool
	count, longest int
}

// Names starts a list.
func (f *File) Names() *Names { return &Names{spool: spool{file: f}} }

// Append adds a name, which holds no NUL.
func (n *Names) Append(name []byte) error {
	n.count, n.longest = n.count+1, max(n.longest, len(name))
	if err := n.write(name); err != nil {
		return err
	}
	return n.write([]byte{0})
}

// Store puts the list at path. It follows File.Finish.
func (n *Names) Store(path string) error {
	t := h5.Type{Value: pipe.String, Size: max(n.longest, 1)}
	t.Variable = int64(n.count)*int64(t.Size-variableOverhead) > n.size()
	d, err := n.file.dataset(path, t, nil)
	if err != nil {
		return err
	}
	if t.Variable {
		d.spool, d.rows = n.spool, int64(n.count)
		return n.file.Finish()
	}
	padded := make([]byte, t.Size)
	err = n.eachRows(1, func(texts []byte, _ int64) error {
		for name := range bytes.SplitSeq(texts[:len(texts)-1], []byte{0}) {
			clear(padded[copy(padded, name):])
			if err := d.Append(1, padded); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return n.file.Finish()
}
