package gopipe_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/gopipe/gopipe"

// layers lists the top-level folders, each of which may import only those after it. "." is the root package.
var layers = []string{"benchmarks", "cmd", "cli", "examples", ".", "cuda", "cpu", "steps", "collective", "device", "hdf", "sources", "pipe", "sharding"}

// optional lists what a package must leave to the program, which links it by a blank import.
var optional = map[string][]string{
	".":       {"hdf", "sources/arrow", "sources/parquet", "C"},
	"cli":     {"hdf", "sources/parquet", "C"},
	"sources": {"sources/arrow", "sources/parquet", "sources/text"},
}

// importGraph maps each folder to the module's folders, and "C", that its files import on any platform.
func importGraph(t *testing.T) map[string][]string {
	t.Helper()
	graph := map[string][]string{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")) {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		dir := filepath.ToSlash(filepath.Dir(path))
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rest, own := strings.CutPrefix(imported, module); own || imported == "C" {
				graph[dir] = append(graph[dir], filepath.Join(".", rest))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func reachable(graph map[string][]string, from string) []string {
	found := []string{from}
	for i := 0; i < len(found); i++ {
		for _, next := range graph[found[i]] {
			if !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return found
}

func TestImportsPointDown(t *testing.T) {
	graph := importGraph(t)
	if !slices.Contains(reachable(graph, "cmd/gopipe"), "sharding") {
		t.Fatal("the import graph is incomplete")
	}
	layer := func(dir string) int { return slices.Index(layers, strings.Split(dir, "/")[0]) }
	for dir := range graph {
		// Internal packages have no layer: what they import counts against those that import them.
		if strings.HasPrefix(dir, "internal/") || strings.HasPrefix(dir, "examples/") {
			continue
		}
		if layer(dir) < 0 {
			t.Errorf("%s belongs to no layer", dir)
		}
		for _, imported := range reachable(graph, dir) {
			if below := layer(imported); below >= 0 && below < layer(dir) {
				t.Errorf("%s depends on %s, which is above it", dir, imported)
			}
			if slices.Contains(optional[dir], imported) {
				t.Errorf("%s depends on %s, which programs must be able to leave out", dir, imported)
			}
		}
	}
}
