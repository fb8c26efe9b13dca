package blocks

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// numbers is a store whose examples are pieces of one size that begin with their id.
type numbers struct {
	examples, perBlock, pieceBytes int
	// understate divides the size that it admits to.
	understate int64
	decoded    func(block int) error
}

type numbersBlock struct {
	first int64
	size  int
	data  []byte
}

func (b *numbersBlock) Size() int             { return len(b.data) }
func (b *numbersBlock) Piece(id int64) []byte { return b.data[int(id-b.first)*b.size:][:b.size] }

func (n *numbers) Blocks(id int64) (int, int) { return int(id) / n.perBlock, int(id)/n.perBlock + 1 }
func (n *numbers) Size() int64                { return int64(n.examples*n.pieceBytes) / max(n.understate, 1) }
func (n *numbers) Examples(block int) (int64, int64) {
	return int64(block * n.perBlock), int64(min((block+1)*n.perBlock, n.examples))
}

func (n *numbers) Decode(_ context.Context, block int) (Block, error) {
	first, end := n.Examples(block)
	b := &numbersBlock{first, n.pieceBytes, make([]byte, int(end-first)*n.pieceBytes)}
	for id := first; id < end; id++ {
		binary.LittleEndian.PutUint64(b.Piece(id), uint64(id))
	}
	if n.decoded != nil {
		return b, n.decoded(block)
	}
	return b, nil
}

func inOrder(n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i)
	}
	return ids
}

func shuffled(ids []int64) []int64 {
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids
}

// epoch reads ids from equal files on three workers. It returns the decodes a block and the most memory held.
func epoch(t *testing.T, budget *Budget, files int, store *numbers, announced, ids []int64) (decodes float64, peak int64) {
	t.Helper()
	caches := make([]*Cache, files)
	for f := range caches {
		caches[f] = New(budget, store.examples, store)
		var own []int64
		for _, id := range announced {
			if int(id)/store.examples == f {
				own = append(own, id%int64(store.examples))
			}
		}
		caches[f].Expect(own)
	}
	var next atomic.Int64
	var peaks [3]int64
	var workers sync.WaitGroup
	for w := range peaks {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(ids)); i = next.Add(1) - 1 {
				cache, id := caches[int(ids[i])/store.examples], ids[i]%int64(store.examples)
				piece, err := cache.Piece(t.Context(), 0, int(id)/store.perBlock, id)
				if err != nil || len(piece) != store.pieceBytes || binary.LittleEndian.Uint64(piece) != uint64(id) {
					t.Errorf("example %d: got %v, %v", id, piece, err)
					return
				}
				cache.Done([]int64{id})
				peaks[w] = max(peaks[w], budget.Used())
			}
		})
	}
	workers.Wait()
	for _, cache := range caches {
		cache.Close()
		decodes += float64(cache.Decodes())
	}
	if budget.Used() != 0 || budget.unread != 0 || budget.workers != 0 {
		t.Errorf("after closing: %d bytes held, %d unread, %d workers", budget.Used(), budget.unread, budget.workers)
	}
	return decodes / float64(files*store.examples/store.perBlock), slices.Max(peaks[:])
}

// The data is 10 MB in blocks of 400 examples, so one decode an example would be 400 a block.
func TestDecodesABlock(t *testing.T) {
	const examples, megabyte = 40000, 1 << 20
	mixed := shuffled(inOrder(examples))
	var everyOther []int64
	for pair := range slices.Chunk(mixed, 2) {
		everyOther = append(everyOther, pair[0])
	}
	twice := shuffled(slices.Concat(mixed, mixed))
	for _, c := range []struct {
		name               string
		budget, understate int64
		files              int
		announced, read    []int64
		most               float64
	}{
		{"in order", megabyte, 1, 1, inOrder(examples), inOrder(examples), 1.1},
		{"in order and unannounced", 2 * megabyte, 1, 1, nil, inOrder(examples), 1.1},
		{"in order over many files", 2 * megabyte, 1, 50, inOrder(examples), inOrder(examples), 1.1},
		{"shuffled within half the budget", 24 * megabyte, 1, 1, mixed, mixed, 1},
		{"shuffled at ten times the budget", megabyte, 1, 1, mixed, mixed, 30},
		{"shuffled over many files", megabyte, 1, 20, mixed, mixed, 32},
		{"shuffled with repeats", megabyte, 1, 1, twice, twice, 60},
		{"shuffled, and larger than it says", megabyte, 5, 1, mixed, mixed, 45},
		{"shuffled, and half is never read", 2 * megabyte, 1, 1, mixed, everyOther, 30},
	} {
		t.Run(c.name, func(t *testing.T) {
			store := &numbers{examples: examples / c.files, perBlock: 400, pieceBytes: 256, understate: c.understate}
			decodes, peak := epoch(t, NewBudget(c.budget), c.files, store, c.announced, c.read)
			t.Logf("%.1f decodes a block, %d bytes at most", decodes, peak)
			if decodes < 1 || decodes > c.most || peak > c.budget {
				t.Errorf("want 1 to %v decodes within %d bytes", c.most, c.budget)
			}
		})
	}
}

func TestBlocksLargerThanTheBudgetAreStillRead(t *testing.T) {
	store := &numbers{examples: 60, perBlock: 10, pieceBytes: 1024}
	ids := shuffled(inOrder(60))
	if _, peak := epoch(t, NewBudget(100), 1, store, ids, ids); peak > leastWhole*11*1024 {
		t.Errorf("held %d bytes", peak)
	}
}

func TestLaterBlocksAreDecodedWhileTheFirstIs(t *testing.T) {
	second := make(chan struct{})
	store := &numbers{examples: 20, perBlock: 10, pieceBytes: 8, decoded: func(block int) error {
		if block == 1 {
			close(second)
		}
		<-second
		return nil
	}}
	cache := New(NewBudget(1<<20), 20, store)
	defer cache.Close()
	cache.Expect(inOrder(20))
	if _, err := cache.Piece(t.Context(), 0, 0, 0); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheReaderOfADamagedBlockFails(t *testing.T) {
	damage := errors.New("damaged")
	store := &numbers{examples: 50, perBlock: 10, pieceBytes: 8, decoded: func(block int) error {
		return map[int]error{2: damage}[block]
	}}
	unused := &numbers{examples: 50, perBlock: 10, pieceBytes: 8, decoded: func(int) error {
		t.Error("a store that nobody reads was decoded")
		return nil
	}}
	cache := New(NewBudget(1<<20), 50, store, unused)
	defer cache.Close()
	cache.Expect(inOrder(50))
	for id := range int64(50) {
		if _, err := cache.Piece(t.Context(), 0, int(id/10), id); errors.Is(err, damage) != (id/10 == 2) {
			t.Errorf("example %d: got %v", id, err)
		}
		cache.Done([]int64{id})
	}
}
