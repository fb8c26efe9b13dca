package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gopipe/gopipe/internal/testenv"
)

// TestMain puts this program, with the formats that it links, on PATH as gopipe.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gopipe": main}) }

func TestConformance(t *testing.T) {
	check := filepath.Join(testenv.Shared(t), "conformance", "check")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	if out, err := exec.CommandContext(t.Context(), testenv.Python(t), check, "gopipe").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
