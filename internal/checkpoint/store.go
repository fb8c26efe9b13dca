package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gopipe/gopipe/internal/atomicfile"
)

// The links of a store, and the words that ask for what they point at.
const (
	Last = "last"
	Best = "best"
)

const (
	storeName  = "checkpoints"
	stepPrefix = "step-"
	// A folder is written under partialName and removed under discardedName, so that one with
	// a step's name is always whole.
	partialName   = ".partial"
	discardedName = ".discarded"
)

// Store is the folder of a run's checkpoints.
type Store string

// StoreOf returns the store in a run's output folder.
func StoreOf(output string) Store { return Store(filepath.Join(output, storeName)) }

// Path returns the folder of a step's checkpoint.
func (s Store) Path(step int) string { return s.Join(stepName(step)) }

// Join returns the path of a name in the store.
func (s Store) Join(name string) string { return filepath.Join(string(s), name) }

func stepName(step int) string { return fmt.Sprintf("%s%08d", stepPrefix, step) }

func parseStepName(name string) (step int, ok bool) {
	step, err := strconv.Atoi(strings.TrimPrefix(name, stepPrefix))
	return step, err == nil && name == stepName(step)
}

// Steps returns the steps that have a checkpoint, in rising order.
func (s Store) Steps() ([]int, error) { return s.stepsWithSuffix("") }

func (s Store) stepsWithSuffix(suffix string) ([]int, error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var steps []int
	for _, entry := range entries {
		name, found := strings.CutSuffix(entry.Name(), suffix)
		if step, ok := parseStepName(name); ok && found {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	return steps, err
}

// Begin starts a step's checkpoint. A store has one draft at a time.
func (s Store) Begin(step int) (*Draft, error) {
	return newDraft(s.Join(partialName), s.Path(step), manifest{Step: step})
}

// Read returns all files of a step's checkpoint.
func (s Store) Read(step int) (*Checkpoint, error) {
	return s.read(step, func(string) bool { return true })
}

// ReadModel returns a step's checkpoint without the files that only a resume needs.
func (s Store) ReadModel(step int) (*Checkpoint, error) { return s.read(step, describesModel) }

func describesModel(name string) bool { return !onlyForResuming(name) }

func (s Store) read(step int, wanted func(name string) bool) (*Checkpoint, error) {
	c, err := readFolder(s.Path(step), wanted)
	if err == nil && c.Step != step {
		return nil, fmt.Errorf("%w: %s belongs to step %d", ErrDamaged, filepath.Join(c.Path, manifestFile), c.Step)
	}
	return c, err
}

// Link points Last or Best at a step's checkpoint, or removes the link if step is 0.
// On a file system without symbolic links the error is atomicfile.ErrNoLinks.
func (s Store) Link(name string, step int) error {
	link := s.Join(name)
	target, err := os.Readlink(link)
	switch {
	case step == 0 && err == nil:
		return atomicfile.Explain(link, os.Remove(link))
	case step == 0 || target == stepName(step):
		return nil
	}
	return atomicfile.Symlink(stepName(step), link)
}

// SetAside renames a damaged checkpoint, so that its step can be saved again and nothing is deleted.
func (s Store) SetAside(step int) (string, error) { return setAside(s.Path(step), "damaged") }

func setAside(path, why string) (string, error) {
	for n := 1; ; n++ {
		if aside := fmt.Sprintf("%s.%s-%d", path, why, n); !exists(aside) {
			return aside, atomicfile.Explain(aside, os.Rename(path, aside))
		}
	}
}

// Prune removes the checkpoints that are neither among the newest keep, which is at least 1, nor of a spared step.
func (s Store) Prune(keep int, spared []int) error {
	steps, err := s.Steps()
	if err != nil {
		return err
	}
	for _, step := range steps[:max(len(steps)-keep, 0)] {
		if !slices.Contains(spared, step) {
			if err := s.discard(s.Path(step)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s Store) discard(path string) error {
	discarded := s.Join(discardedName)
	if err := os.RemoveAll(discarded); err != nil {
		return err
	}
	if err := os.Rename(path, discarded); err != nil {
		return err
	}
	return os.RemoveAll(discarded)
}
