package device_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/gopipe/gopipe/device"
)

// ledger is a device that only keeps account of its memory.
type ledger struct {
	device.Device
	t          *testing.T
	room, made int
	sizes      map[uint64]int
}

func (l *ledger) Alloc(dtype device.DType, n int) (device.Buffer, error) {
	size := n * dtype.Size()
	if size > l.room {
		return device.Buffer{}, device.ErrOutOfMemory
	}
	l.room, l.made = l.room-size, l.made+1
	address := uint64(l.made) << 32
	l.sizes[address] = size
	return device.RemoteBuffer(dtype, address, n), nil
}

func (l *ledger) Free(b device.Buffer) {
	if size, ok := l.sizes[b.Address()]; !ok || size != b.Size() {
		l.t.Errorf("freed %d bytes of a block of %d", b.Size(), size)
	}
	l.room += b.Size()
	delete(l.sizes, b.Address())
}

type failable struct {
	device.Stream
	err error
}

func (f *failable) Fail(err error) { f.err = err }
func (f *failable) Err() error     { return f.err }

func newPool(t *testing.T, room int) (*device.Pool, *ledger, *failable) {
	dev, stream := &ledger{t: t, room: room, sizes: map[uint64]int{}}, new(failable)
	return device.NewPool(dev, stream), dev, stream
}

func TestBuffersInUseAreDistinctAndLargeEnough(t *testing.T) {
	pool, dev, _ := newPool(t, 1<<30)
	rng := rand.New(rand.NewPCG(1, 2))
	var held []device.Buffer
	for range 5000 {
		if len(held) > rng.IntN(40) {
			i := rng.IntN(len(held))
			pool.Put(held[i])
			held = slices.Delete(held, i, i+1)
		}
		// Lengths lie on and beside the boundaries of the size classes.
		dtype, n := device.DType(1+rng.IntN(6)), max(rng.IntN(4)<<rng.IntN(14)+rng.IntN(3)-1, 0)
		b := pool.Get(dtype, n)
		if block := dev.sizes[b.Address()]; b.Len() != n || b.Type() != dtype || block < b.Size() || block > max(4*b.Size(), 2048) {
			t.Fatalf("asked for %d of %v, got %+v in a block of %d bytes", n, dtype, b, block)
		}
		if slices.ContainsFunc(held, func(other device.Buffer) bool { return other.Address() == b.Address() }) {
			t.Fatalf("%+v is in use", b)
		}
		held = append(held, b)
	}
	for _, b := range held {
		pool.Put(b)
	}
	if pool.Release(); len(dev.sizes) != 0 {
		t.Errorf("%d blocks were never freed", len(dev.sizes))
	}
}

func TestAWarmPoolAllocatesNothing(t *testing.T) {
	pool, dev, _ := newPool(t, 1<<20)
	allocations := testing.AllocsPerRun(10, func() {
		pool.Put(pool.Get(device.Float32, 1000))
		pool.Put(pool.Get(device.Uint8, 4096))
		pool.Put(device.Buffer{})
	})
	if allocations != 0 || dev.made != 1 {
		t.Errorf("%v allocations a round on the host, and %d in all on the device", allocations, dev.made)
	}
}

func TestAFullDeviceGetsIdleBuffersBackBeforeTheStreamFails(t *testing.T) {
	pool, dev, stream := newPool(t, 8192)
	pool.Put(pool.Get(device.Uint8, 4096))
	if b := pool.Get(device.Uint8, 8192); stream.err != nil || dev.sizes[b.Address()] != 8192 {
		t.Fatalf("got %+v and %v", b, stream.err)
	}
	b := pool.Get(device.Float32, 5)
	if !errors.Is(stream.err, device.ErrOutOfMemory) || b.Len() != 5 || b.Address() != 0 {
		t.Fatalf("got %+v and %v", b, stream.err)
	}
	pool.Put(b)
	if pool.Release(); len(dev.sizes) != 1 {
		t.Errorf("%d blocks are left, want the one in use", len(dev.sizes))
	}
}

func TestASmallerBatchUsesTheBlocksOfALargerOne(t *testing.T) {
	pool, dev, _ := newPool(t, 1<<30)
	for _, rows := range []int{512, 380, 250, 190, 512} {
		narrow, wide := pool.Get(device.Float32, rows*128), pool.Get(device.Float32, rows*512)
		pool.Put(narrow)
		pool.Put(wide)
	}
	if pool.Release(); dev.made != 2 || len(dev.sizes) != 0 {
		t.Errorf("%d blocks were made, and %d never freed", dev.made, len(dev.sizes))
	}
}

// hostLedger is a ledger in host memory.
type hostLedger struct{ *ledger }

func addressOf(b device.Buffer) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(device.Values[byte](b)))))
}

func (l hostLedger) Alloc(dtype device.DType, n int) (device.Buffer, error) {
	size := n * dtype.Size()
	if size > l.room {
		return device.Buffer{}, device.ErrOutOfMemory
	}
	b := device.HostBuffer(dtype, make([]byte, size))
	l.room, l.made, l.sizes[addressOf(b)] = l.room-size, l.made+1, size
	return b, nil
}

func (l hostLedger) Free(b device.Buffer) {
	l.ledger.Free(device.RemoteBuffer(b.Type(), addressOf(b), b.Len()))
}

func newHostPool(t *testing.T, room int) (*device.Pool, *ledger, *failable) {
	_, dev, stream := newPool(t, room)
	return device.NewPool(hostLedger{dev}, stream), dev, stream
}

func TestHostBuffersKeepTheirContent(t *testing.T) {
	pool, dev, stream := newHostPool(t, 1<<30)
	rng := rand.New(rand.NewPCG(1, 2))
	var held []device.Buffer
	putUntil := func(left int) {
		for len(held) > left {
			i := rng.IntN(len(held))
			if content := device.Values[byte](held[i]); bytes.Count(content, []byte{byte(len(content)) | 1}) != len(content) {
				t.Fatalf("a buffer of %d bytes has changed", len(content))
			}
			pool.Put(held[i])
			held = slices.Delete(held, i, i+1)
		}
	}
	for round := range 3000 {
		if putUntil(rng.IntN(300)); round%500 == 0 {
			pool.Release()
		}
		dtype, n := device.DType(1+rng.IntN(6)), max(rng.IntN(4)<<rng.IntN(16)+rng.IntN(3)-1, 0)
		b := pool.Get(dtype, n)
		if b.Len() != n || b.Type() != dtype || addressOf(b)%64 != 0 {
			t.Fatalf("asked for %d of %v, got %+v", n, dtype, b)
		}
		copy(device.Values[byte](b), bytes.Repeat([]byte{byte(b.Size()) | 1}, b.Size()))
		held = append(held, b)
	}
	putUntil(0)
	if pool.Release(); len(dev.sizes) != 0 || stream.err != nil {
		t.Errorf("%d regions were never freed; the stream has the error %v", len(dev.sizes), stream.err)
	}
}

func TestHostBatchesOfAllShapesTogetherTakeWhatTheLargestNeeds(t *testing.T) {
	pool, dev, _ := newHostPool(t, 1<<30)
	var held [30]device.Buffer
	var first, last uint64
	batch := func(rows, cols int) {
		for i := range held {
			held[i] = pool.Get(device.Float32, rows*cols*(1+i%3))
			first, last = min(first, addressOf(held[i])), max(last, addressOf(held[i])+uint64(held[i].Size()))
		}
		for _, b := range held {
			pool.Put(b)
		}
	}
	batch(400, 64)
	made := dev.made
	first, last = math.MaxUint64, 0
	allocations := testing.AllocsPerRun(1, func() { batch(530, 64); batch(90, 64); batch(33, 1000) })
	if largest := uint64(530 * 64 * 4 * 60); last-first > largest*101/100 {
		t.Errorf("the batches span %d bytes, and the largest has %d", last-first, largest)
	}
	if allocations != 0 || dev.made != made {
		t.Errorf("after the first batch, %v allocations on the heap and %d on the device", allocations, dev.made-made)
	}
}

func TestAHostPoolGivesUpItsSpareRoomBeforeTheStreamFails(t *testing.T) {
	pool, _, stream := newHostPool(t, 5<<20)
	for range 3 {
		a, b := pool.Get(device.Uint8, 2<<20), pool.Get(device.Uint8, 2<<20)
		pool.Put(a)
		pool.Put(b)
	}
	if pool.Put(pool.Get(device.Uint8, 4<<20)); stream.err != nil {
		t.Fatal(stream.err)
	}
	if b := pool.Get(device.Uint8, 6<<20); !errors.Is(stream.err, device.ErrOutOfMemory) || b.Len() != 6<<20 {
		t.Errorf("got %+v and %v", b, stream.err)
	}
}

func TestAHostBufferThatIsPutBackTwiceFailsTheStream(t *testing.T) {
	pool, _, stream := newHostPool(t, 1<<30)
	b := pool.Get(device.Float32, 10)
	if pool.Put(b); stream.err != nil {
		t.Fatal(stream.err)
	}
	if pool.Put(b); stream.err == nil {
		t.Error("the stream has not failed")
	}
}
