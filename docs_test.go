package gopipe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe"
	"github.com/gopipe/gopipe/internal/config"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
	vocabName = regexp.MustCompile(`\bvocab: (\w+)`)
)

func TestYAMLInTheDocsLoads(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("README.md"); err == nil {
		pages = append(pages, "README.md")
	}
	blocks := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range yamlBlock.FindAllSubmatchIndex(text, -1) {
			blocks++
			line := 1 + strings.Count(string(text[:match[0]]), "\n")
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(page), line), func(t *testing.T) {
				for _, excerpt := range alternatives(string(text[match[2]:match[3]])) {
					if _, err := gopipe.Load(writeFiles(t, "p.yaml", "{}"), completed(t, excerpt)...); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	if blocks == 0 {
		t.Error("found no YAML in the docs")
	}
}

// alternatives splits a block that lists several spellings of source.
func alternatives(block string) []string {
	const key = "source:"
	if !strings.HasPrefix(block, key) {
		return []string{block}
	}
	excerpts := strings.Split("\n"+block, "\n"+key)[1:]
	for i := range excerpts {
		excerpts[i] = key + excerpts[i]
	}
	return excerpts
}

// completed returns the overrides that make a whole pipeline of an excerpt: a list of stages,
// keys of a dataset, or top-level keys.
func completed(t *testing.T, excerpt string) []string {
	t.Helper()
	block, err := config.Parse("block", []byte(excerpt))
	if err != nil {
		t.Fatal(err)
	}
	sets := []string{"data.train.source=any"}
	if block.Get("vocabs").IsZero() {
		for _, match := range vocabName.FindAllStringSubmatch(excerpt, -1) {
			sets = append(sets, "vocabs."+match[1]+"={}")
		}
	}
	if !block.Get("graph").IsZero() {
		sets = append(sets, "train={epochs: 1, batches_per_step: 1, optimizer: {lr: 1}}")
	}
	for _, name := range block.Get("evaluate").Keys() {
		sets = append(sets, "data."+name+".source=any")
	}
	if block.IsList() {
		return append(sets, "data.train.map="+block.Canonical())
	}
	if !block.IsMap() {
		t.Fatal("neither a list nor a mapping")
	}
	for key, value := range block.Entries() {
		if slices.Contains([]string{"source", "map", "order", "sort_by", "batch", "shard", "invalid", "window"}, key) {
			key = "data.train." + key
		}
		sets = append(sets, key+"="+value.Canonical())
	}
	return sets
}
