package mapped

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func create(t *testing.T, name string, content []byte) *File {
	t.Helper()
	if err := os.WriteFile(name, content, 0o644); err != nil {
		t.Fatal(err)
	}
	f, err := Open(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func content(f *File) (string, error) {
	all, err := io.ReadAll(io.NewSectionReader(f, 0, f.Size()))
	return string(all), err
}

func TestTruncationIsAnErrorThatNamesTheFile(t *testing.T) {
	page := os.Getpagesize()
	for _, size := range []int{0, page, 2*page + 10, 2*page + 99} {
		f := create(t, filepath.Join(t.TempDir(), "data"), bytes.Repeat([]byte("x"), 2*page+100))
		if err := os.Truncate(f.Name(), int64(size)); err != nil {
			t.Fatal(err)
		}
		if _, err := content(f); err == nil || !strings.Contains(err.Error(), f.Name()+" was truncated") {
			t.Errorf("cut to %d bytes: got %v", size, err)
		}
	}
}

func TestOtherPanicsAreNotHidden(t *testing.T) {
	f := create(t, filepath.Join(t.TempDir(), "data"), []byte("x"))
	defer func() {
		if cause := recover(); cause != "bug" {
			t.Errorf("recovered %v", cause)
		}
	}()
	_ = f.Use(func([]byte) error { panic("bug") })
}

func TestMappingsAreBoundedAndComeBack(t *testing.T) {
	defer func(most int) { table.most = most }(table.most)
	table.most = 4
	dir := t.TempDir()
	var files []*File
	for i := range 30 {
		files = append(files, create(t, filepath.Join(dir, fmt.Sprint(i)), fmt.Append(nil, "file ", i)))
	}
	err := files[0].Use(func(held []byte) error {
		for i, f := range files {
			if got, err := content(f); err != nil || got != fmt.Sprint("file ", i) || table.recent.Len() > 4 {
				t.Fatalf("file %d: %q, %v, with %d mappings", i, got, err, table.recent.Len())
			}
		}
		if string(held) != "file 0" {
			t.Errorf("a mapping in use now holds %q", held)
		}
		return nil
	})
	if err = errors.Join(err, os.Rename(files[1].Name(), files[2].Name())); err != nil {
		t.Fatal(err)
	}
	for i, want := range map[int]string{1: "was removed", 2: "was replaced"} {
		if _, err := content(files[i]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("file %d: got %v, want %q", i, err, want)
		}
	}
}

func TestSpillLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	write := func(w io.Writer) error { _, err := io.WriteString(w, "unpacked"); return err }
	f, err := Spill("a.gz", write)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	entries, _ := os.ReadDir(dir)
	if got, err := content(f); got != "unpacked" || err != nil || len(entries) > 0 {
		t.Errorf("got %q, %v, and the files %v", got, err, entries)
	}
	t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
	if _, err := Spill("a.gz", write); err == nil || !strings.Contains(err.Error(), "a.gz") || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
