package pipe_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/sharding"
)

// spy records what is asked of a source.
type spy struct {
	pipe.Source
	identity       string
	mutex          sync.Mutex
	read, expected []int64
	projected      []string
}

func (s *spy) Identity() string   { return s.identity }
func (s *spy) Expect(ids []int64) { s.expected = ids }

func (s *spy) Project(fields []string) pipe.Source {
	s.projected = fields
	return s
}

func (s *spy) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.read = append(s.read, ids...)
	return s.Source.Read(ctx, ids, dst)
}

// zeros makes a field whose lengths only a pass can tell.
func zeros(recipe string, length func(steps int32) int32) pipe.Derivation {
	return pipe.Derivation{
		From: []string{"ids"}, Field: pipe.Field{Name: "zeros", Type: pipe.Int32, Sequence: true}, Recipe: recipe,
		Apply: func(in []*pipe.Column, out *pipe.Column, _ *pipe.Rows) error {
			for row, steps := range in[0].Lengths {
				out.Lengths[row] = length(steps)
			}
			out.Layout()
			clear(out.Data)
			return nil
		},
	}
}

type stageFunc func(context.Context, *pipe.View) error

func (f stageFunc) Bind(ctx context.Context, v *pipe.View) error { return f(ctx, v) }

func longerThan(least int) pipe.Stage {
	return stageFunc(func(ctx context.Context, v *pipe.View) error {
		return v.FilterLengths(ctx, "ids", least+1, math.MaxInt32)
	})
}

func TestARankReadsAndAnnouncesOnlyItsProcesssShare(t *testing.T) {
	source := &spy{Source: ragged(t, 12)}
	d := pipetest.Must(pipe.NewDataset(t.Context(), source, pipe.DatasetOptions{Workers: 1, Prefetch: 1, Plan: sharding.Config{Batch: sharding.Limits{MaxSeqs: 1}}}))(t)
	job := sharding.Job{Ranks: 3}
	pipetest.Must(pipe.Collect(pipetest.Shares(t, d, job, 1, 1, 3)))(t)
	pipetest.Contains(t, [][]int64{source.read, source.expected}, "[[4 7 10] [4 7 10]]")
	for share, err := range pipetest.Shares(t, d, job, 0, 1, 0) {
		pipetest.Must(share, err)(t)
		pipetest.Must(pipe.Collect(pipetest.Shares(t, d, job, 2, 1, 0)))(t)
		break
	}
	pipetest.Contains(t, source.expected, "[0 2 3 5 6 8 9 11]")
}

func TestOnlyWhatTheFinalFieldsNeedIsReadOrComputed(t *testing.T) {
	source := &spy{Source: pipetest.Must(pipe.NewMemory(nil, pipe.Example{Fields: map[string]any{"ids": []int32{1}, "bad": 1}}, pipe.Example{Fields: map[string]any{"ids": []int32{2}}}))(t)}
	rows, err := pipetest.Rows(t, source, pipe.DatasetOptions{Map: []pipe.Stage{
		zeros("", func(int32) int32 { panic("computed") }),
		stageFunc(func(_ context.Context, v *pipe.View) error { return v.Select("ids") }),
	}})
	pipetest.Contains(t, []any{rows, err, source.projected}, "[0 ids=[1]; 1 ids=[2] <nil> [ids]]")
}

func TestSlowPassesAreCachedUntilAnythingChanges(t *testing.T) {
	pipe.CacheEveryPass(t)
	dir := t.TempDir()
	scans := func(identity, recipe string, least int) bool {
		source := &spy{Source: ragged(t, 9), identity: identity}
		options := pipe.DatasetOptions{CacheDir: dir, Map: []pipe.Stage{longerThan(least), zeros(recipe, pipe.SameLength)}}
		d := pipetest.Must(pipe.NewDataset(t.Context(), source, options))(t)
		scanned := len(source.read) > 0
		pipetest.Must(pipe.Collect(pipetest.Shares(t, d, sharding.Job{}, 0, 1, 0)))(t)
		return scanned
	}
	got := []bool{scans("a", "r", 0), scans("a", "r", 0), scans("b", "r", 0), scans("a", "s", 0), scans("a", "r", 2), scans("", "r", 0), scans("", "r", 0), scans("a", "", 0), scans("a", "", 0)}
	pipetest.Contains(t, got, "[true false true true true true true true true]")
	for _, path := range pipetest.Must(filepath.Glob(filepath.Join(dir, "*")))(t) {
		content := pipetest.Must(os.ReadFile(path))(t)
		content[len(content)-1] ^= 2
		pipetest.Must(0, os.WriteFile(path, content, 0o600))(t)
	}
	if !scans("a", "r", 0) || scans("a", "r", 0) {
		t.Error("a damaged cache file was used, or not replaced")
	}
}

func TestAFaultyStageIsAnErrorNotAWrongBatch(t *testing.T) {
	calls := int32(0)
	lazy := zeros("", nil)
	lazy.Apply = func([]*pipe.Column, *pipe.Column, *pipe.Rows) error { return nil }
	for want, stage := range map[string]pipe.Stage{
		"had 1 when it was indexed": zeros("", func(int32) int32 { calls++; return calls }),
		"panicked":                  zeros("", func(int32) int32 { panic("oops") }),
		"call Layout":               lazy,
		"needs From":                pipe.Derivation{},
	} {
		_, err := pipetest.Rows(t, ragged(t, 1), pipe.DatasetOptions{Map: []pipe.Stage{stage}})
		pipetest.Contains(t, err, want)
	}
	_, err := pipe.NewDataset(t.Context(), ragged(t, 3), pipe.DatasetOptions{Map: []pipe.Stage{noise, longerThan(7)}})
	if at, ok := errors.AsType[*pipe.StageError](err); !ok || at.Index != 1 {
		t.Errorf("got %v", err)
	}
	pipetest.Contains(t, err, "all 3 examples are filtered out")
}

func TestTheFingerprintFollowsWhatChangesBatchesAndNothingElse(t *testing.T) {
	fingerprint := func(source pipe.Source, options pipe.DatasetOptions) string {
		return pipetest.Must(pipe.NewDataset(t.Context(), source, options))(t).Fingerprint()
	}
	plain := fingerprint(ragged(t, 9), pipe.DatasetOptions{})
	if fingerprint(ragged(t, 9), pipe.DatasetOptions{Workers: 7, Name: "other", Plan: sharding.Config{Order: "default", Shard: sharding.Batches}}) != plain {
		t.Error("settings without effect change the fingerprint")
	}
	all := []string{
		plain,
		fingerprint(pipetest.Column(t, "ids", append(slices.Repeat([]any{[]int32{1}}, 8), []int32{2})...), pipe.DatasetOptions{}),
		fingerprint(ragged(t, 10), pipe.DatasetOptions{}),
		fingerprint(pipetest.Column(t, "ids", slices.Repeat([]any{[]int32{1}}, 9)...), pipe.DatasetOptions{}),
		fingerprint(ragged(t, 9), pipe.DatasetOptions{Plan: sharding.Config{Order: "random"}}),
		fingerprint(ragged(t, 9), pipe.DatasetOptions{Plan: sharding.Config{Batch: sharding.Limits{MaxTokens: 9}}}),
		fingerprint(ragged(t, 9), pipe.DatasetOptions{Map: []pipe.Stage{longerThan(1)}}),
		fingerprint(ragged(t, 9), pipe.DatasetOptions{Map: []pipe.Stage{noise}}),
	}
	if slices.Sort(all); len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Errorf("some are equal: %v", all)
	}
}

func TestAMixKeepsItsWeightsBehindAFilter(t *testing.T) {
	// Rows 0, 7 and 14 have one step. That leaves 5 rows of weight 2, and 8 of weight 0.5.
	d := pipetest.Must(pipe.NewDataset(t.Context(), mix{ragged(t, 16)}, pipe.DatasetOptions{Map: []pipe.Stage{longerThan(1)}}))(t)
	if ids := idsOf(t, d, 1, 0); len(ids) != 14 || !slices.Equal(ids[:10], []int64{0, 1, 2, 3, 4, 0, 1, 2, 3, 4}) || ids[10] < 5 {
		t.Errorf("got %v", ids)
	}
}

func TestWhatThePlanLeavesOutIsLogged(t *testing.T) {
	log, logged := pipetest.Log()
	subset := stageFunc(func(_ context.Context, v *pipe.View) error { return v.Subset(sharding.Subset{Count: 14}) })
	plan := sharding.Config{Order: "default_every_n:4", Shard: sharding.Strided, DropLast: true}
	d := pipetest.Must(pipe.NewDataset(t.Context(), ragged(t, 20), pipe.DatasetOptions{Map: []pipe.Stage{subset}, Plan: plan, Log: log}))(t)
	pipetest.Must(d.Epoch(t.Context(), sharding.Job{Ranks: 5}, 0, 1))(t)
	pipetest.Contains(t, logged, "a random 14 of 20 examples", "4 examples cut from the end")
}

func TestAStreamRefusesWhatNeedsAnIndex(t *testing.T) {
	_, err := pipe.NewDataset(t.Context(), pipetest.Unindexed(ragged(t, 3)), pipe.DatasetOptions{Plan: sharding.Config{PartitionEpoch: 2}})
	pipetest.Contains(t, err, "need an index", "hdf-dump")
}

func TestEmptySourcesAndExamplesWithoutFieldsPass(t *testing.T) {
	for want, examples := range map[string][]pipe.Example{"": nil, "a; b": {{Tag: "a"}, {Tag: "b"}}} {
		if rows, err := pipetest.Rows(t, pipetest.Must(pipe.NewMemory(nil, examples...))(t), pipe.DatasetOptions{}); rows != want || err != nil {
			t.Errorf("got %q, %v", rows, err)
		}
	}
}
