// Package checkpoint keeps a run's checkpoints: folders of files that appear whole or not at all,
// with a format version and a checksum for each file.
package checkpoint

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gopipe/gopipe/internal/atomicfile"
)

// FormatVersion is the newest format that this program reads, and the one that it writes.
const FormatVersion = 1

const (
	manifestName = "checkpoint.json"
	lastName     = "last"
	stepPrefix   = "step-"
	// A folder is written under partialName and removed under discardedName, so that one with
	// a step's name is always whole.
	partialName   = ".partial"
	discardedName = ".discarded"
)

// ErrDamaged is wrapped by the error for a checkpoint whose content is wrong, as against one that
// cannot be read now or by this version.
var ErrDamaged = errors.New("the checkpoint is damaged")

// File is the content of one file, in pieces.
type File [][]byte

type manifest struct {
	FormatVersion int               `json:"format_version"`
	Step          int               `json:"step"`
	SHA256        map[string]string `json:"sha256"`
}

// Store is the folder of a run's checkpoints. It has one writer.
type Store string

// Path returns the folder of a step's checkpoint.
func (s Store) Path(step int) string { return s.join(fmt.Sprintf("%s%08d", stepPrefix, step)) }

func (s Store) join(name string) string { return filepath.Join(string(s), name) }

// Steps returns the steps that have a checkpoint, in rising order.
func (s Store) Steps() ([]int, error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var steps []int
	for _, entry := range entries {
		step, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), stepPrefix))
		if err == nil && s.Path(step) == s.join(entry.Name()) {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	return steps, err
}

// Save writes a checkpoint of a step that has none, and points the link "last" at it.
func (s Store) Save(step int, files map[string]File) error {
	partial := s.join(partialName)
	defer os.RemoveAll(partial)
	if err := writeFolder(partial, step, files); err != nil {
		return atomicfile.Explain(s.Path(step), err)
	}
	if err := atomicfile.CommitDir(partial, s.Path(step)); err != nil {
		return err
	}
	return s.MarkLast(step)
}

// MarkLast points the link "last" at a step's checkpoint.
func (s Store) MarkLast(step int) error {
	return atomicfile.Symlink(filepath.Base(s.Path(step)), s.join(lastName))
}

func writeFolder(dir string, step int, files map[string]File) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	m := manifest{FormatVersion: FormatVersion, Step: step, SHA256: map[string]string{}}
	for name, file := range files {
		sum, err := writeFile(filepath.Join(dir, name), file)
		if err != nil {
			return err
		}
		m.SHA256[name] = sum
	}
	text, err := JSON(m)
	if err == nil {
		_, err = writeFile(filepath.Join(dir, manifestName), text)
	}
	return err
}

func writeFile(path string, content File) (checksum string, err error) {
	f, err := os.Create(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	w := bufio.NewWriterSize(io.MultiWriter(f, hash), 1<<16)
	for _, piece := range content {
		_, _ = w.Write(piece) // Flush reports the first error
	}
	if err = w.Flush(); err == nil {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}

// JSON returns value as a file that people can read.
func JSON(value any) (File, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return File{[]byte(text.String())}, err
}

// Load returns a checkpoint's files by name, each checked against its checksum.
func (s Store) Load(step int) (map[string][]byte, error) {
	path := filepath.Join(s.Path(step), manifestName)
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	var m manifest
	err = json.Unmarshal(text, &m)
	if m.FormatVersion > FormatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this program reads up to %d: use a newer gopipe",
			s.Path(step), m.FormatVersion, FormatVersion)
	}
	if err != nil || m.FormatVersion < 1 || m.Step != step {
		return nil, fmt.Errorf("%w: %s is corrupt, or belongs to another step", ErrDamaged, path)
	}
	files := map[string][]byte{}
	for name, want := range m.SHA256 {
		path := filepath.Join(s.Path(step), filepath.Base(name))
		if files[name], err = readFile(path); err != nil {
			return nil, err
		}
		if sum := sha256.Sum256(files[name]); hex.EncodeToString(sum[:]) != want {
			return nil, fmt.Errorf("%w: %s is corrupt or truncated, by its checksum", ErrDamaged, path)
		}
	}
	return files, nil
}

func readFile(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", ErrDamaged, path)
	}
	return content, err
}

// SetAside renames a damaged checkpoint, so that its step can be saved again and nothing is deleted.
func (s Store) SetAside(step int) (string, error) {
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.damaged-%d", s.Path(step), n)
		if _, err := os.Lstat(aside); err != nil {
			return aside, os.Rename(s.Path(step), aside)
		}
	}
}

// Prune removes all but the newest keep checkpoints; keep is at least 1.
func (s Store) Prune(keep int) error {
	steps, err := s.Steps()
	if err != nil {
		return err
	}
	discarded := s.join(discardedName)
	for _, step := range steps[:max(len(steps)-keep, 0)] {
		if err := os.RemoveAll(discarded); err != nil {
			return err
		}
		if err := os.Rename(s.Path(step), discarded); err != nil {
			return err
		}
	}
	return os.RemoveAll(discarded)
}
