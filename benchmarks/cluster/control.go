package main

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gopipe/gopipe/collective"
)

// timeControl joins many processes' worth of ranks from this one, each over a connection of its own.
// All of them share this machine's processors with rank 0, so the times are upper bounds on its work.
func timeControl(s settings) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	listener.Close()

	const rounds = 200
	ctx, jobs := context.Background(), make([]*collective.Job, s.ranks)
	phases := []struct {
		name    string
		repeats int
		run     func(rank int) error
	}{
		{"rendezvous", 1, func(rank int) (err error) {
			env := map[string]string{"RANK": strconv.Itoa(rank), "WORLD_SIZE": strconv.Itoa(s.ranks), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
			jobs[rank], err = collective.Join(ctx, collective.Options{Dir: s.dir, Getenv: func(name string) string { return env[name] }})
			return err
		}},
		{"a step's round", rounds, func(rank int) error {
			for step := range rounds {
				counts := []int64{1, 1, 1, 1}
				if err := jobs[rank].Members()[0].Control.Sum(ctx, collective.Call{Name: "counts", Step: step}, counts); err != nil {
					return err
				}
				if counts[3] != int64(s.ranks) {
					return fmt.Errorf("%d ranks counted %d", s.ranks, counts[3])
				}
			}
			return nil
		}},
		{"closing", 1, func(rank int) error { return jobs[rank].Close() }},
	}
	fmt.Printf("Control channel, %d ranks\n", s.ranks)
	for _, phase := range phases {
		var ranks errgroup.Group
		start := time.Now()
		for rank := range s.ranks {
			ranks.Go(func() error { return phase.run(rank) })
		}
		if err := ranks.Wait(); err != nil {
			return err
		}
		fmt.Printf("%-16s%9.1f ms\n", phase.name, time.Since(start).Seconds()*1e3/float64(phase.repeats))
	}
	return nil
}
