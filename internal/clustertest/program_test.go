package clustertest

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gopipe/gopipe"
	"github.com/gopipe/gopipe/cli"
	_ "github.com/gopipe/gopipe/cpu"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/stage"
	_ "github.com/gopipe/gopipe/sources/text"
	"github.com/gopipe/gopipe/steps"
)

// TestMain lets this binary stand in for gopipe, with a stage and extensions that make trouble.
func TestMain(m *testing.M) {
	if os.Getenv("AS_GOPIPE") == "" {
		m.Run()
		return
	}
	fmt.Printf("process %s is %d\n", os.Getenv("RANK")+os.Getenv("OMPI_COMM_WORLD_RANK")+os.Getenv("PMI_RANK"), os.Getpid())
	stage.Register[trouble]("trouble")
	name := os.Getenv("HOOK")
	if name == "" {
		cli.Main()
	}
	if err := runWithHook(hooks[name]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// trouble passes words through, as badly as its variable says.
type trouble struct {
	Variable string `yaml:"variable"`
}

func (s trouble) Bind(ctx context.Context, v *pipe.View) error {
	field, err := v.Field("word")
	if err != nil {
		return err
	}
	if os.Getenv(s.Variable) == "never open" {
		fmt.Println("opening")
		time.Sleep(time.Hour)
	}
	var batches atomic.Int32
	apply := func(in []*pipe.Column, out *pipe.Column, rows *pipe.Rows) error {
		switch kind, late := os.Getenv(s.Variable), batches.Add(1) > 4; {
		case kind == "slow":
			time.Sleep(20 * time.Millisecond)
		case kind == "crawl":
			fmt.Println("crawling")
			time.Sleep(300 * time.Millisecond)
		case kind == "block" && late:
			time.Sleep(time.Hour)
		case kind == "damage" && late:
			rows.Reject(0, "the record is damaged")
		}
		out.Layout()
		copy(out.Data, in[0].Data)
		return nil
	}
	return pipe.Derivation{From: []string{"word"}, Field: field, Length: pipe.SameLength, Apply: apply}.Bind(ctx, v)
}

var hooks = map[string]func(*steps.Rank, steps.Progress) error{
	"busy": func(r *steps.Rank, p steps.Progress) error { //nolint:unparam // the table fixes the signature
		if r.Number() == 1 && p.Step == 3 {
			time.Sleep(10 * time.Second)
		}
		return nil
	},
	"stop early": func(r *steps.Rank, p steps.Progress) error {
		if scores, ok := r.Scores("dev"); ok && scores.Loss < 100 {
			fmt.Printf("rank %d stops at step %d\n", r.Number(), p.Step)
			return steps.ErrStop
		}
		return nil
	},
}

// runWithHook takes the arguments "run FILE", then pairs of "--set" and a setting.
func runWithHook(hook func(*steps.Rank, steps.Progress) error) error {
	var sets []string
	for i := 4; i < len(os.Args); i += 2 {
		sets = append(sets, os.Args[i])
	}
	pipeline, err := gopipe.Load(os.Args[2], sets...)
	if err != nil {
		return err
	}
	extension := steps.ExtensionFunc(func(_ context.Context, r *steps.Rank) error {
		return r.On(steps.Hook{Name: "test", When: steps.Interval{Steps: 1}, Run: func(_ context.Context, p steps.Progress) error { return hook(r, p) }})
	})
	_, err = pipeline.Run(context.Background(), gopipe.RunOptions{Extensions: []steps.Extension{extension}})
	return err
}
