package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const scalingSteps = "60"

// compareScaling trains g2p on one and on two one-thread ranks under mpirun.
func compareScaling(s settings) error {
	example := filepath.Join(s.dir, "g2p")
	if _, err := output(nil, s.gopipe, "init", "g2p", example); err != nil {
		return err
	}
	speeds, shares := map[string][]float64{}, map[string][]float64{}
	for round := range s.rounds {
		for _, ranks := range []string{"1", "2"} {
			out := filepath.Join(s.dir, fmt.Sprint(round, "-", ranks))
			train := []string{s.gopipe, "run", filepath.Join(example, "pipeline.yaml"), "--device", "cpu", "--threads", "1", "--stop-after", scalingSteps, "--output", out}
			if _, err := output(nil, s.underMPI(ranks, train...)...); err != nil {
				return err
			}
			last, err := readSummary(out)
			if err != nil {
				return err
			}
			speeds[ranks], shares[ranks] = append(speeds[ranks], last.Tokens/last.Seconds), append(shares[ranks], last.Share)
		}
	}
	fmt.Printf("g2p, %s steps under mpirun, one thread a rank; medians of %d runs\n", scalingSteps, s.rounds)
	for _, ranks := range []string{"1", "2"} {
		fmt.Printf("-np %s: %.0f tokens/s (%.2fx), computing %.1f%%\n",
			ranks, median(speeds[ranks]), median(speeds[ranks])/median(speeds["1"]), 100*median(shares[ranks]))
	}
	return nil
}

type summary struct {
	Tokens  float64 `json:"tokens"`
	Seconds float64 `json:"train_seconds"`
	Share   float64 `json:"compute_share"`
}

func readSummary(out string) (last summary, err error) {
	text, err := os.ReadFile(filepath.Join(out, "metrics.jsonl"))
	if err != nil {
		return last, err
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	err = json.Unmarshal([]byte(lines[len(lines)-1]), &last)
	return last, err
}
