package clustertest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

// The documented script runs as it stands. Shell functions give it this test's mpirun, and play scontrol.
func TestBatchScriptForMpirunRequeues(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(t), "docs", "clusters.md"))))
	script := regexp.MustCompile("```bash\n([^`]*--signal=B:USR1[^`]*)```").FindStringSubmatch(page)
	if script == nil {
		t.Fatal("docs/clusters.md has no script that asks for the signal itself")
	}
	EachMPI(t, func(t *testing.T, mpi MPI) {
		t.Parallel()
		p := newProject(t)
		command := mpi.Run(t, 2, p.command(endless...)...)
		functions := fmt.Sprintf("mpirun() { exec '%s'; }\nscontrol() { echo scontrol \"$@\"; }\n", strings.Join(command, "' '"))
		// If the test ends early, the job must too.
		functions += "trap 'kill $!' TERM\n"
		batch := p.start([]string{slowly, "SLURM_JOB_ID=77"}, "bash", "-c", functions+script[1])
		batch.Await("step 3:")
		batch.Signal(syscall.SIGUSR1)
		batch.Exits(128+int(syscall.SIGUSR1), "scontrol requeue 77")
		p.wantOneCheckpoint()
		wantNoProcessLeft(t, batch)
	})
}
