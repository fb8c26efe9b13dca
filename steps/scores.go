package steps

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/internal/atomicfile"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/steps/internal/metrics"
)

const mostSamples = 8

// String returns the loss and the metrics in one line.
func (s Scores) String() string {
	line := fmt.Sprintf("%s at step %d: %s examples, loss %.4f", s.Name, s.Step, console.Count(s.Examples), s.Loss)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.Metrics))) {
		line += fmt.Sprintf(", %s %.2f%%", strings.ReplaceAll(name, "_", " "), 100*s.Metrics[name])
	}
	return line
}

// publish scores the merged outputs on every rank, so that hooks can steer by them, and writes them on rank 0.
func (v *evaluator) publish(p Progress, all *outputs) error {
	r, losses := v.rank, all.meanLosses()
	scores := Scores{Name: v.Name, Step: p.Step, Examples: len(all.ids), Loss: r.config.Graph.TotalLoss(losses), Metrics: map[string]float64{}}
	if scores.Examples == 0 {
		return v.errEmpty()
	}
	if math.IsNaN(scores.Loss) || math.IsInf(scores.Loss, 0) {
		return fmt.Errorf("step %d: the loss on data.%s is %v: lower train.optimizer.lr, or look for extreme values in that data",
			p.Step, v.Data.Name(), scores.Loss)
	}
	record := map[string]any{"name": v.Name, "step": p.Step, "epoch": p.Epoch, "examples": scores.Examples, "loss": scores.Loss}
	if named := r.namedLosses(losses); named != nil {
		record["losses"] = named
	}
	for _, name := range v.Metrics {
		scores.Metrics[name] = metrics.ByName[name](all.hypotheses, all.references)
		record[name] = scores.Metrics[name]
	}
	for i, n := 0, min(mostSamples, len(all.tags)); i < n; i++ {
		scores.Samples = append(scores.Samples, v.sample(all, (2*i+1)*len(all.tags)/(2*n)))
	}
	r.scores = append(slices.DeleteFunc(r.scores, func(s Scores) bool { return s.Name == v.Name }), scores)
	r.Log().Info(scores.String())
	if n := v.Data.Len(); n >= 0 && n != scores.Examples {
		r.Log().Warn(fmt.Sprintf("data.%s has %s examples, but these scores are of %s: for all, each once, take partition_epoch, "+
			"repeat_epoch and whatever samples or skips out of it", v.Data.Name(), console.Count(n), console.Count(scores.Examples)))
	}
	if v.search != nil && r.Number() == 0 {
		if err := v.writeHypotheses(all); err != nil {
			return err
		}
	}
	return r.output.record("eval", record)
}

func (v *evaluator) sample(all *outputs, i int) Sample {
	sample := Sample{Tag: string(all.tags[i]), Hypothesis: v.target.Text(all.hypotheses[i]), Reference: v.target.Text(all.references[i])}
	if v.source != nil {
		sample.Source = v.source.Text(all.sources[i])
	}
	return sample
}

func (v *evaluator) writeHypotheses(all *outputs) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i := range all.tags {
		if err := encoder.Encode(v.sample(all, i)); err != nil {
			return err
		}
	}
	dir := filepath.Join(v.rank.config.Output, "hypotheses")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return atomicfile.Explain(dir, err)
	}
	return atomicfile.WriteFile(filepath.Join(dir, v.Name+".jsonl"), lines.Bytes())
}
