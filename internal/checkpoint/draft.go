package checkpoint

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/atomicfile"
)

// replacedSuffix marks a checkpoint while another takes its name, as folders cannot be renamed onto each other.
const replacedSuffix = ".replaced"

// Draft is a checkpoint that is being written, in a folder that no reader looks at.
// It ends with Commit or Discard.
type Draft struct {
	partial, target string
	manifest        manifest
	// unsynced stay open, as only the descriptor that wrote is sure to hear that the data was lost.
	unsynced []*os.File
	ended    bool
}

func newDraft(partial, target string, m manifest) (*Draft, error) {
	m.FormatVersion, m.SHA256 = FormatVersion, map[string]string{}
	err := os.RemoveAll(partial)
	if err == nil {
		err = atomicfile.MkdirAll(partial)
	}
	if err != nil {
		return nil, atomicfile.Explain(target, err)
	}
	return &Draft{partial: partial, target: target, manifest: m}, nil
}

// writeFolder builds a checkpoint in the folder partial and moves it to target, in place of any that is there.
func writeFolder(partial, target string, m manifest, files map[string]File) error {
	d, err := newDraft(partial, target, m)
	if err != nil {
		return err
	}
	return d.Commit(files)
}

// Add hands a few files to the system, without waiting for the disk, and keeps nothing of their memory.
// Training may be waiting, so it takes their checksums meanwhile, all at once.
func (d *Draft) Add(files map[string]File) error {
	names := slices.Sorted(maps.Keys(files))
	sums := make([]string, len(names))
	var hashing sync.WaitGroup
	for i, name := range names {
		hashing.Go(func() { sums[i] = files[name].checksum() })
	}
	var err error
	for _, name := range names {
		if err = d.write(name, files[name]); err != nil {
			break
		}
	}
	hashing.Wait()
	for i, name := range names {
		d.manifest.SHA256[name] = sums[i]
	}
	return atomicfile.Explain(d.target, err)
}

func (f File) checksum() string {
	hash := sha256.New()
	for _, piece := range f {
		hash.Write(piece)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (d *Draft) write(name string, content File) error {
	f, err := os.Create(filepath.Join(d.partial, name))
	if err != nil {
		return err
	}
	d.unsynced = append(d.unsynced, f)
	w := bufio.NewWriterSize(f, 1<<16)
	for _, piece := range content {
		_, _ = w.Write(piece) // Flush reports the first error
	}
	return w.Flush()
}

func (d *Draft) sync() (err error) {
	for _, f := range d.unsynced {
		if err == nil {
			err = f.Sync()
		}
		err = cmp.Or(err, f.Close())
	}
	d.unsynced = nil
	return atomicfile.Explain(d.target, err)
}

// Commit adds the remaining files, waits for the disk, and puts the checkpoint in place of any of its name.
func (d *Draft) Commit(files map[string]File) error {
	defer d.Discard()
	// One at a time, since a job has a file for each rank.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := d.Add(map[string]File{name: files[name]}); err != nil {
			return err
		}
		if err := d.sync(); err != nil {
			return err
		}
	}
	text, err := JSON(d.manifest)
	if err == nil {
		err = d.write(manifestFile, text)
	}
	if err != nil {
		return atomicfile.Explain(d.target, err)
	}
	if err := d.sync(); err != nil {
		return err
	}
	return d.move()
}

func (d *Draft) move() error {
	if !exists(d.target) {
		return atomicfile.CommitDir(d.partial, d.target)
	}
	old := d.target + replacedSuffix
	err := os.RemoveAll(old)
	if err == nil {
		err = os.Rename(d.target, old)
	}
	if err != nil {
		return atomicfile.Explain(d.target, err)
	}
	if err := atomicfile.CommitDir(d.partial, d.target); err != nil {
		_ = os.Rename(old, d.target) // Store.Recover tries again.
		return err
	}
	_ = os.RemoveAll(old) // Likewise.
	return nil
}

// Discard removes what is left of the draft. It does nothing to one that is nil or has ended.
func (d *Draft) Discard() {
	if d == nil || d.ended {
		return
	}
	for _, f := range d.unsynced {
		_ = f.Close()
	}
	d.unsynced, d.ended = nil, true
	_ = os.RemoveAll(d.partial) // Store.Recover tries again.
}
