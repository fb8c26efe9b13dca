package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/device"
)

//go:embed peers
var peers embed.FS

const batches = 11

var cases = []struct{ bytes, calls int }{{4, 2000}, {1 << 20, 30}, {16 << 20, 3}}

type contestant struct {
	name   string
	rounds int
	run    func() (string, error)
	// times holds the microseconds of each batch, by bytes.
	times map[int][]float64
}

func compareAllReduce(s settings) error {
	contestants, err := prepare(s)
	if err != nil {
		return err
	}
	for round := range s.rounds {
		for _, c := range contestants {
			if round >= c.rounds {
				continue
			}
			if err := c.takeTurn(); err != nil {
				return err
			}
		}
	}
	fmt.Printf("All-reduce of float32 on 2 ranks: median µs, and the ratio to MPI from C\n%-20s%19s%19s%19s\n", "", "4 B", "1 MB", "16 MB")
	for _, c := range contestants {
		fmt.Printf("%-20s", c.name)
		for _, size := range cases {
			micros := median(c.times[size.bytes])
			fmt.Printf("%10.2f %7.2fx", micros, micros/median(contestants[0].times[size.bytes]))
		}
		fmt.Println()
	}
	return nil
}

func (c *contestant) takeTurn() error {
	text, err := c.run()
	if err != nil {
		return err
	}
	if c.times == nil {
		c.times = map[int][]float64{}
	}
	for line := range strings.Lines(text) {
		var bytes int
		var micros float64
		if n, _ := fmt.Sscanf(line, "time %d %f", &bytes, &micros); n == 2 {
			c.times[bytes] = append(c.times[bytes], micros)
		}
	}
	if len(c.times) != len(cases) {
		return fmt.Errorf("%s gave no times:\n%s", c.name, text)
	}
	return nil
}

func prepare(s settings) ([]*contestant, error) {
	self, selfErr := os.Executable()
	mpirun, mpirunErr := exec.LookPath(s.mpirun)
	if err := errors.Join(selfErr, mpirunErr, os.CopyFS(s.dir, peers)); err != nil {
		return nil, err
	}
	source, inC := filepath.Join(s.dir, "peers", "allreduce"), filepath.Join(s.dir, "allreduce")
	cc := cmp.Or(os.Getenv("CC"), "cc")
	bin := filepath.Dir(mpirun)
	compile := []string{filepath.Join(bin, "mpicc"), "-O2", "-Wl,-rpath," + filepath.Join(bin, "..", "lib"), "-o", inC, source + ".c"}
	if _, err := output([]string{"OMPI_CC=" + cc, "MPICH_CC=" + cc}, compile...); err != nil {
		return nil, err
	}
	args := []string{strconv.Itoa(batches)}
	for _, c := range cases {
		args = append(args, strconv.Itoa(c.bytes), strconv.Itoa(c.calls))
	}
	command := func(env []string, command ...string) func() (string, error) {
		return func() (string, error) { return output(env, command...) }
	}
	contestants := []*contestant{
		{name: "MPI from C", rounds: s.rounds, run: command(nil, s.underMPI("2", append([]string{inC}, args...)...)...)},
		{name: "gopipe, MPI", rounds: s.rounds, run: command(nil, s.underMPI("2", self, "rank")...)},
		{name: "gopipe, goroutines", rounds: s.rounds, run: command(nil, self, "rank")},
		{name: "gopipe, TCP", rounds: 1, run: command([]string{"GOPIPE_MPI=off", "GOPIPE_SECRET=" + rand.Text(), "GOPIPE_ADDR=127.0.0.1", "GOPIPE_PORT=29611"}, s.underMPI("2", self, "rank")...)},
	}
	if python := os.Getenv("GOPIPE_PYTHON"); python != "" {
		torchrun := append([]string{python, "-m", "torch.distributed.run", "--nproc-per-node", "2", source + ".py"}, args...)
		contestants = append(contestants, &contestant{name: "PyTorch gloo", rounds: 1, run: command([]string{"GLOO_SOCKET_IFNAME=lo"}, torchrun...)})
	}
	return contestants, nil
}

// timeAllReduce is one process of gopipe's turn.
func timeAllReduce(settings) error {
	options := collective.Options{Ranks: 2}
	if collective.Launched() {
		options.Ranks = 1
	}
	job, err := collective.Join(context.Background(), options)
	if err != nil {
		return err
	}
	ranks, ctx := errgroup.WithContext(context.Background())
	for _, member := range job.Members() {
		ranks.Go(func() error { return timeRank(ctx, member) })
	}
	return errors.Join(ranks.Wait(), job.Close())
}

func timeRank(ctx context.Context, member *collective.Member) error {
	group, err := member.Group(ctx, nil)
	if err != nil {
		return err
	}
	call := collective.Call{Name: "gradient all-reduce"}
	for _, c := range cases {
		values := device.HostBuffer(device.Float32, make([]float32, c.bytes/4))
		for range batches {
			err := group.Barrier(ctx, call)
			start := time.Now()
			for i := 0; i < c.calls && err == nil; i++ {
				err = group.AllReduce(ctx, call, nil, values)
			}
			if err != nil {
				return err
			}
			if member.Rank == 0 {
				fmt.Printf("time %d %f\n", c.bytes, time.Since(start).Seconds()/float64(c.calls)*1e6)
			}
		}
	}
	return nil
}
