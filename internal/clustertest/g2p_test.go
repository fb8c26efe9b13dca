package clustertest

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

// The example's own graph is wide enough for the blocked and threaded kernels. Small batches keep it quick.
func TestExactOnG2P(t *testing.T) {
	mpi := MPIs(t)[0]
	g2p := func() project {
		p := project{t, t.TempDir()}
		if err := os.CopyFS(p.dir, os.DirFS(filepath.Join(testenv.Root(t), "examples", "g2p"))); err != nil {
			t.Fatal(err)
		}
		return p
	}
	until := func(step int, more ...string) []string {
		sets := "--set data.train.source=dev.tsv.gz --set data.dev.source=dev.tsv.gz --set data.train.batch.max_tokens=48 --set train.exact=true"
		return slices.Concat(strings.Fields(sets), []string{"--stop-after", strconv.Itoa(step)}, more)
	}
	want := ""
	check := func(p project, ranks int, how string) {
		summaries := p.records("summary")
		if want == "" {
			want = p.checksum()
		}
		if last := summaries[len(summaries)-1]; p.checksum() != want || last.Step != 30 || last.Ranks != ranks {
			t.Errorf("%d ranks %s: %+v with the checksum %s, want %s", ranks, how, last, p.checksum(), want)
		}
	}
	for ranks := 1; ranks <= 4; ranks++ {
		p := g2p()
		p.start(nil, p.command(until(30, "--ranks", strconv.Itoa(ranks), "--threads", strconv.Itoa(1+ranks%2))...)...).Exits(0)
		check(p, ranks, "in one process")
		p = g2p()
		p.start(nil, mpi.Run(t, ranks, p.command(until(30)...)...)...).Exits(0)
		check(p, ranks, "under mpirun")
		p = g2p()
		allExit(p.startPlain(ranks, nil, until(30)...), 0)
		check(p, ranks, "under plain variables")
	}
	p := g2p()
	allExit(p.startPlain(2, nil, until(13)...), 0)
	allExit(p.startPlain(3, nil, until(30)...), 0)
	check(p, 3, "after 2")
}
