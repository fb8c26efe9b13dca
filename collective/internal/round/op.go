// Package round carries out one collective on host memory: among the ranks of a process, and
// through an Exchange among processes.
package round

import (
	"context"
	"fmt"

	"github.com/gopipe/gopipe/device"
)

// Kind is what a collective does.
type Kind uint8

// The collectives.
const (
	Barrier Kind = iota
	AllReduce
	Broadcast
	AllGather
)

// Op is all that ranks must agree on in one collective.
type Op struct {
	Name string
	Step int
	Kind Kind
	Type device.DType
	// Len counts the elements that each rank brings.
	Len  int
	Root int
}

// Size returns the bytes that each rank brings.
func (op Op) Size() int { return op.Len * op.Type.Size() }

// String describes the call for an error.
func (op Op) String() string {
	what := "a barrier"
	switch op.Kind {
	case AllReduce:
		what = fmt.Sprintf("a sum of %d %v", op.Len, op.Type)
	case Broadcast:
		what = fmt.Sprintf("a broadcast of %d %v from rank %d", op.Len, op.Type, op.Root)
	case AllGather:
		what = fmt.Sprintf("a gather of %d %v", op.Len, op.Type)
	}
	return fmt.Sprintf("%q of step %d (%s)", op.Name, op.Step, what)
}

// Signature is a hash of the op, by which processes compare their calls.
func (op Op) Signature() uint64 {
	const offset, prime = 14695981039346656037, 1099511628211 // FNV-1a
	hash := uint64(offset)
	for i := range len(op.Name) {
		hash = (hash ^ uint64(op.Name[i])) * prime
	}
	for _, field := range [...]int{op.Step, int(op.Kind), int(op.Type), op.Len, op.Root} {
		hash = (hash ^ uint64(field)) * prime
	}
	return hash
}

// Mismatch is the error of two ranks whose calls differ.
func Mismatch(rank int, call string, otherRank int, otherCall string) error {
	return fmt.Errorf("rank %d called %s, but rank %d called %s: all ranks must make the same calls in the same order",
		rank, call, otherRank, otherCall)
}

// Wait says when to give up waiting: when either context ends.
type Wait struct {
	Job, Caller context.Context
}

// Err returns why the wait must end, or nil. The job's failure comes first, since it says more.
func (w Wait) Err() error {
	switch {
	case w.Job.Err() != nil:
		return context.Cause(w.Job)
	case w.Caller.Err() != nil:
		return context.Cause(w.Caller)
	}
	return nil
}

// Exchange runs collectives among processes, one at a time.
type Exchange interface {
	// Run does op in place. For a gather, data has room for all ranks and holds this process's part.
	Run(wait Wait, op Op, data []byte) error
}
