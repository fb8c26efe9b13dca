package checkpoint

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/device"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// save stores a model whose one weight is the step.
func save(s Store, step int, loss float64) error {
	scores, _ := JSON(Scores{Watch: "dev.loss", Values: map[string]Score{"dev.loss": {Value: loss}}})
	return writeFolder(s.Join(partialName), s.Path(step), manifest{Step: step}, map[string]File{
		ModelFile: Tensors{"w": FloatTensor([]float32{float32(step)}, 1)}.File(), ScoresFile: scores,
		OptimizerFile: {[]byte("moments")}, "further": {fmt.Append(nil, step)},
	})
}

// newRun returns an output folder with the steps 10 to 40, which rank 20, 40, 10, 30.
func newRun(t *testing.T) (string, Store) {
	output := t.TempDir()
	s := StoreOf(output)
	check(t, cmp.Or(save(s, 10, 3), save(s, 20, 1), save(s, 30, 4), save(s, 40, 2), s.Link(Last, 40)))
	return output, s
}

func weight(t *testing.T, c *Checkpoint) float32 {
	t.Helper()
	tensors, err := c.Tensors()
	check(t, err)
	w := make([]float32, 1)
	copy(device.Bytes(w), tensors["w"].Data)
	return w[0]
}

func TestEachWayToNameCheckpoints(t *testing.T) {
	output, s := newRun(t)
	for _, c := range []struct {
		which string
		n     int
		want  float32
	}{
		{"", 1, 40}, {"last", 1, 40}, {"best", 1, 20}, {"30", 1, 30}, {"step-00000010", 1, 10},
		{output, 1, 40}, {string(s), 1, 40}, {s.Path(20) + "/", 1, 20}, {s.Join("last"), 1, 40}, {s.Join("best"), 1, 20},
		{filepath.Join(s.Path(30), ModelFile), 1, 30},
		{"last", 2, 35}, {"best", 2, 30}, {"30", 3, 20}, {s.Join("last") + "/", 4, 25},
	} {
		got, err := LoadAverage(output, c.which, c.n, nil)
		if check(t, err); weight(t, got) != c.want || got.Files[OptimizerFile] != nil {
			t.Errorf("%d of %q: the weight is %v, want %v and no optimizer", c.n, c.which, weight(t, got), c.want)
		}
	}
	pickle := filepath.Join(output, "model.pt")
	check(t, os.WriteFile(pickle, []byte("PK\x03\x04 and more"), 0o666))
	for which, want := range map[string]string{
		"25": "use one of: last, step-00000010", "lats": `did you mean "last"?`, t.TempDir(): "there is no checkpoint in",
		"no/such": "cannot read the checkpoint no/such", pickle: "safetensors.torch.save_file",
	} {
		_, err := Load(output, which, nil)
		checkError(t, err, want)
	}
	_, err := LoadAverage(output, "20", 3, nil)
	checkError(t, err, "there are only 2 up to")
}

func TestDamageIsNamedAndOnlyLastAndBestGiveWay(t *testing.T) {
	output, s := newRun(t)
	for _, step := range []int{20, 40} {
		check(t, os.WriteFile(filepath.Join(s.Path(step), "further"), []byte("99"), 0o666))
	}
	for which, want := range map[string]int{Last: 30, Best: 10} {
		var warnings string
		c, err := Load(output, which, func(message string) { warnings += message })
		if check(t, err); c.Step != want || !strings.Contains(warnings, filepath.Join(s.Path(40), "further")) {
			t.Errorf("%s is step %d, with the warnings %q", which, c.Step, warnings)
		}
	}
	_, err := Load(output, "40", nil)
	checkError(t, err, "further is corrupt")
}

func TestANewerFormatIsRefusedAndNotPassedOver(t *testing.T) {
	output, s := newRun(t)
	check(t, os.WriteFile(filepath.Join(s.Path(40), manifestFile), []byte(`{"format_version": 2, "step": "other"}`), 0o666))
	for _, which := range []string{Last, Best, "40"} {
		_, err := Load(output, which, nil)
		checkError(t, err, s.Path(40)+" has format version 2")
	}
}

func TestLoadingBesideAWriterThatPrunes(t *testing.T) {
	output, s := newRun(t)
	written := make(chan error)
	go func() {
		var err error
		for step := 50; step < 90 && err == nil; step++ {
			err = cmp.Or(save(s, step, -float64(step)), s.Prune(1, nil))
		}
		written <- err
	}()
	for i := 0; ; i++ {
		c, err := Load(output, []string{Last, Best}[i%2], func(message string) { t.Error(message) })
		if err != nil || weight(t, c) != float32(c.Step) {
			t.Errorf("%+v, %v", c, err)
		}
		select {
		case err := <-written:
			check(t, err)
			return
		default:
		}
	}
}

func TestAnAverageReplacesOnlyAnAverage(t *testing.T) {
	output, s := newRun(t)
	for n, want := range map[int]float32{2: 35, 3: 30} {
		mean, err := LoadAverage(output, Last, n, nil)
		check(t, cmp.Or(err, mean.SaveAverage(s.Join("average"))))
		c, err := Load(output, "average", nil)
		if check(t, err); weight(t, c) != want || len(c.Averaged) != n || string(c.Files["further"]) != "40" || c.Files[ScoresFile] != nil {
			t.Errorf("the mean of %d: %+v", n, c)
		}
		checkError(t, mean.SaveAverage(output), "exists and is no earlier average")
		checkError(t, mean.SaveAverage(s.Path(50)), "a name that training uses")
	}
	if entries, _ := os.ReadDir(string(s)); len(entries) != 6 {
		t.Errorf("the store holds %v", entries)
	}
}

func TestOnlyOneModelIsAveraged(t *testing.T) {
	part := func(name, label string, shape ...int) *Checkpoint {
		return &Checkpoint{Files: map[string][]byte{
			ModelFile:  bytes.Join(Tensors{name: FloatTensor(make([]float32, 2), shape...)}.File(), nil),
			VocabsFile: fmt.Appendf(nil, `{"x": {"labels": [%q]}}`, label),
		}}
	}
	for want, other := range map[string]*Checkpoint{
		`it lacks "w"; the other lacks "v"`: part("v", "a", 2), "F32[2 1] there": part("w", "a", 2, 1), "another vocabulary": part("w", "b", 2),
	} {
		var mean Mean
		check(t, mean.Add(part("w", "a", 2)))
		checkError(t, mean.Add(other), want)
	}
}

func TestPruneRemovesOnlyOldCheckpointsThatAreNotSpared(t *testing.T) {
	_, s := newRun(t)
	for _, name := range []string{"average", "step-1", "step-00000002.damaged-1"} {
		check(t, os.Mkdir(s.Join(name), 0o777))
	}
	check(t, cmp.Or(save(s, 100_000_000, 0), s.Prune(2, []int{20})))
	entries, _ := os.ReadDir(string(s))
	if steps, _ := s.Steps(); !slices.Equal(steps, []int{20, 40, 100_000_000}) || len(entries) != 7 {
		t.Errorf("steps %v in %v", steps, entries)
	}
}

func TestRecoverFinishesOrUndoesAReplacement(t *testing.T) {
	_, s := newRun(t)
	check(t, os.Rename(s.Path(40), s.Path(40)+replacedSuffix))
	check(t, os.CopyFS(s.Path(30)+replacedSuffix, os.DirFS(s.Path(10))))
	check(t, cmp.Or(s.Recover(nil), save(s, 20, 9)))
	entries, _ := os.ReadDir(string(s))
	if ranking, damaged, err := s.Rank(""); !slices.Equal(ranking.Steps(), []int{40, 10, 30, 20}) || damaged != nil || err != nil || len(entries) != 5 {
		t.Errorf("ranked %v (%v, %v) in %v", ranking, damaged, err, entries)
	}
}
