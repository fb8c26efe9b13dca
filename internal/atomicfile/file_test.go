package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	if got := string(must(os.ReadFile(path))); got != content {
		t.Errorf("the target holds %q, want %q", got, content)
	}
	if entries := must(os.ReadDir(filepath.Dir(path))); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestTheOldFileStaysUntilCommit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	check(t, os.WriteFile(path, []byte("old"), 0o600))
	dropped := must(Create(path))
	must(dropped.WriteString("dropped"))
	check(t, dropped.Close())
	wantOnly(t, path, "old")
	if dropped.Commit() == nil {
		t.Error("a discarded file was committed")
	}

	check(t, WriteFile(path, []byte("new")))
	wantOnly(t, path, "new")
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("mode %v, want the old file's", mode)
	}
}

func TestSecondWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	first := must(Claim(path, true))
	must(first.WriteString("first"))
	if _, err := Claim(path, true); !errors.Is(err, ErrBusy) {
		t.Errorf("a second claim gave %v", err)
	}
	check(t, WriteFile(path, []byte("second")))
	check(t, first.Commit())
	wantOnly(t, path, "first")
}

func TestClaimSparesAFileThatAppearsMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	file := must(Claim(path, false))
	check(t, os.WriteFile(path, []byte("theirs"), 0o600))
	if err := file.Commit(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Commit gave %v", err)
	}
	check(t, file.Close())
	if _, err := Claim(path, false); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Claim gave %v", err)
	}
	wantOnly(t, path, "theirs")
}

func TestADeadWritersFileIsRemovedNotReused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	check(t, os.WriteFile(path, []byte("linked"), 0o600))
	check(t, os.Link(path, partialName(path)))
	file := must(Claim(path, true))
	must(file.WriteString("dropped"))
	check(t, file.Close())
	wantOnly(t, path, "linked")
}

func TestALinkIsWrittenThrough(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "out"), filepath.Join(t.TempDir(), "link")
	check(t, WriteFile(path, []byte("old")))
	check(t, Symlink("nowhere", link))
	check(t, Symlink(path, link))
	check(t, WriteFile(link, []byte("new")))
	wantOnly(t, path, "new")
}

func TestCommitDir(t *testing.T) {
	partial, target := t.TempDir(), filepath.Join(t.TempDir(), "done")
	check(t, WriteFile(filepath.Join(partial, "a"), []byte("a")))
	check(t, CommitDir(partial, target))
	wantOnly(t, filepath.Join(target, "a"), "a")
}

func TestErrorsNameTheTargetAndTheFix(t *testing.T) {
	dir := t.TempDir()
	for path, fix := range map[string]string{dir: "name a file", filepath.Join(dir, "no", "out"): "create its folder"} {
		err := WriteFile(path, nil)
		if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
