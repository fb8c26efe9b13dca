package hdf_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
	"github.com/gopipe/gopipe/sources"
)

func TestConformance(t *testing.T) {
	t.Chdir(filepath.Join(testenv.Shared(t), "conformance", "cases"))
	var cases []struct {
		Name, Expected, Before string
		Args, Refusal          []string
	}
	check(t, json.Unmarshal(must(os.ReadFile("cases.json")), &cases))
	ran := 0
	for _, c := range cases {
		if c.Args[0] != "cat" || !regexp.MustCompile(`\.(hdf|h5)$`).MatchString(c.Args[1]) {
			continue
		}
		ran++
		t.Run(c.Name, func(t *testing.T) {
			var options sources.Options
			if len(c.Args) > 3 {
				options.Layout = c.Args[3]
			}
			rows, err := readAll(t, c.Args[1], options)
			if c.Refusal == nil || err == nil && c.Expected != "" {
				check(t, err)
				wantRows(t, rows, expectedRows(t, c.Expected))
				return
			}
			t.Log(err)
			wantError(t, err, c.Refusal...)
			if len(rows) > 0 {
				wantRows(t, rows, expectedRows(t, c.Before)[:len(rows)])
			}
		})
	}
	if ran == 0 {
		t.Error("no case was found")
	}
}
