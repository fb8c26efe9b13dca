package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/internal/userpath"
)

// file is a path, with the partitions that the folders on the way to it have named.
type file struct {
	path       string
	partitions []partition
}

func pathsOf(files []file) []string {
	paths := make([]string, len(files))
	for i := range files {
		paths[i] = files[i].path
	}
	return paths
}

// expand turns files, globs and folders, relative to dir, into a list of files.
func expand(dir string, paths []string) ([]file, error) {
	if len(paths) == 0 || slices.Contains(paths, "") {
		return nil, errors.New("a source has no path: name a file, a glob or a folder")
	}
	var files []file
	for _, path := range paths {
		if path == stdin {
			files = append(files, file{path: path})
			continue
		}
		matches, err := match(dir, userpath.Expand(path))
		if err != nil {
			return nil, err
		}
		for _, found := range matches {
			info, err := os.Stat(found)
			if err != nil {
				return nil, unreadable(found, err)
			}
			if !info.IsDir() {
				files = append(files, file{path: found})
				continue
			}
			inside, err := folderFiles(found)
			if err != nil {
				return nil, err
			}
			files = append(files, inside...)
		}
	}
	return files, nil
}

func within(dir, path string) string {
	if dir == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// match expands a glob. A path that exists is taken literally, and so is dir.
func match(dir, pattern string) ([]string, error) {
	whole := within(dir, pattern)
	if _, err := os.Lstat(whole); err == nil || !isGlob(pattern) {
		return []string{whole}, nil
	}
	if _, err := filepath.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("%s is neither a file nor a valid glob: check its brackets", whole)
	}
	if filepath.IsAbs(pattern) {
		dir = "/"
	}
	found := glob(cmp.Or(dir, "."), strings.Split(filepath.Clean(pattern), "/"))
	if len(found) == 0 {
		return nil, fmt.Errorf("no file matches %s: check the pattern and the folder that it starts from", whole)
	}
	slices.SortFunc(found, compareNaturally)
	return slices.Compact(found), nil
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// glob matches as a shell does: ** spans folders, and wildcards pass over hidden names.
func glob(base string, parts []string) []string {
	if len(parts) == 0 {
		return []string{base}
	}
	literal := filepath.Join(base, parts[0])
	if _, err := os.Lstat(literal); err == nil {
		return glob(literal, parts[1:])
	}
	var found []string
	if parts[0] == "**" {
		found = glob(base, parts[1:])
	}
	entries, _ := os.ReadDir(base) // what is not a folder has no matches
	for _, entry := range entries {
		name := entry.Name()
		matches, _ := filepath.Match(parts[0], name)
		switch {
		case !matches || name[0] == '.' && parts[0][0] != '.':
		case parts[0] != "**":
			found = append(found, glob(filepath.Join(base, name), parts[1:])...)
		case entry.IsDir() && len(parts) > 1:
			found = append(found, glob(filepath.Join(base, name), parts)...)
		}
	}
	return found
}

// compareNaturally orders runs of digits by their value.
func compareNaturally(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		m, n := leadingDigits(x), leadingDigits(y)
		if m == 0 || n == 0 {
			if x[0] != y[0] {
				return cmp.Compare(x[0], y[0])
			}
			m, n = 1, 1
		} else {
			p, q := strings.TrimLeft(x[:m], "0"), strings.TrimLeft(y[:n], "0")
			if order := cmp.Or(cmp.Compare(len(p), len(q)), strings.Compare(p, q)); order != 0 {
				return order
			}
		}
		if x, y = x[m:], y[n:]; (x == "") != (y == "") {
			return cmp.Compare(len(x), len(y))
		}
	}
	return strings.Compare(a, b)
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w: check the path and its permissions", path, err)
	}
	if strings.Contains(path, "$") {
		return fmt.Errorf("%s: %w: variables are not expanded, so write the path out or pass it with --set", path, err)
	}
	if target, linkErr := os.Readlink(path); linkErr == nil {
		return fmt.Errorf("%s is a link to %s: %w: restore that file", path, target, err)
	}
	entries, _ := os.ReadDir(filepath.Dir(path)) // only for the suggestion
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	fix := suggest.Fix(filepath.Base(path), names)
	if !strings.HasPrefix(fix, "did you mean") {
		fix = "check the path"
	}
	return fmt.Errorf("%s: %w: %s", path, err, fix)
}
