// Package userpath resolves the paths that people write in a pipeline file.
package userpath

import (
	"os"
	"path/filepath"
	"strings"
)

// Expand replaces a leading ~/ with the home folder. A shell does that neither in a file nor after --set KEY=.
func Expand(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path
	}
	return home + path[1:]
}

// Resolve returns where path leads when relative paths start from dir.
func Resolve(dir, path string) string {
	if path = Expand(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
