package clustertest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	trainWords = 500
	devWords   = 41
)

// endless keeps a run going, at little cost, until something ends it.
var endless = []string{"--set", "train.epochs=100000", "--set", "evaluate.dev.every=100000 steps"}

const slowly = "TRAIN_TROUBLE=slow"

// project is a folder with the pipeline, its data and its output.
type project struct {
	t   *testing.T
	dir string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newProject(t *testing.T) project {
	p := project{t, t.TempDir()}
	if err := os.CopyFS(p.dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	p.writeWords("train.tsv", trainWords, 1)
	p.writeWords("dev.tsv", devWords, 2)
	return p
}

func (p project) writeWords(name string, count int, seed uint64) {
	rng, text := rand.New(rand.NewPCG(seed, 0)), "word\treversed\n"
	for range count {
		word := make([]byte, 2+rng.IntN(7))
		for i := range word {
			word[i] = 'a' + byte(rng.IntN(10))
		}
		text += string(word) + "\t"
		slices.Reverse(word)
		text += string(word) + "\n"
	}
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666); err != nil {
		p.t.Fatal(err)
	}
}

// command is gopipe run. It needs the variables that start adds.
func (p project) command(args ...string) []string {
	return append([]string{must(os.Executable()), "run", filepath.Join(p.dir, "pipeline.yaml")}, args...)
}

func (p project) start(env []string, command ...string) *Process {
	return Start(p.t, append([]string{"AS_GOPIPE=1"}, env...), command...)
}

func plainVariables(rank, size int, port string) []string {
	return []string{"RANK=" + strconv.Itoa(rank), "WORLD_SIZE=" + strconv.Itoa(size), "MASTER_ADDR=127.0.0.1", "MASTER_PORT=" + port}
}

// everyRank is the key of variables that all ranks get.
const everyRank = -1

// startPlain starts a process a rank, with further variables by rank.
func (p project) startPlain(size int, env map[int]string, args ...string) (all []*Process) {
	port := FreePort(p.t)
	for rank := range size {
		own := slices.DeleteFunc([]string{env[everyRank], env[rank]}, func(s string) bool { return s == "" })
		all = append(all, p.start(append(plainVariables(rank, size, port), own...), p.command(args...)...))
	}
	return all
}

func allExit(all []*Process, status int, patterns ...string) {
	for _, process := range all {
		process.t.Helper()
		process.Exits(status, patterns...)
	}
}

func (p project) read(path string) string {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, "run", path))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(text)
}

func (p project) checksum() string {
	p.t.Helper()
	return fmt.Sprintf("%x", sha256.Sum256([]byte(p.read("checkpoints/last/model.safetensors"))))
}

type record struct {
	Kind                  string
	Step, Ranks, Examples int
	Loss                  float64
}

func (p project) records(kind string) (found []record) {
	for line := range strings.Lines(p.read("metrics.jsonl")) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			p.t.Fatal(err)
		}
		if r.Kind == kind {
			found = append(found, r)
		}
	}
	return found
}

// wantOneCheckpoint checks that the run saved once, at the step at which it ended, and returns that.
func (p project) wantOneCheckpoint() int {
	p.t.Helper()
	summaries, saved := p.records("summary"), must(filepath.Glob(filepath.Join(p.dir, "run", "checkpoints", "*step-*")))
	if len(summaries) != 1 || len(saved) != 1 || filepath.Base(saved[0]) != fmt.Sprintf("step-%08d", summaries[0].Step) {
		p.t.Fatalf("the run ended with %+v and saved %v", summaries, saved)
	}
	return summaries[0].Step
}

// pidOf finds one of a launcher's processes.
func pidOf(launcher *Process, rank int) int {
	return must(strconv.Atoi(launcher.Await(fmt.Sprintf(`process %d is (\d+)\n`, rank))[1]))
}

func wantNoProcessLeft(t *testing.T, launcher *Process) {
	t.Helper()
	for _, match := range regexp.MustCompile(`process \d+ is (\d+)`).FindAllStringSubmatch(launcher.Output(), -1) {
		for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			// One that has ended but is not yet reaped has no command line.
			if line, _ := os.ReadFile("/proc/" + match[1] + "/cmdline"); len(line) == 0 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("process %s is left:\n%s", match[1], launcher.Output())
			}
		}
	}
}
