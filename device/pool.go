package device

import (
	"errors"
	"math/bits"
)

// Pool is a caching allocator for the work of one stream. A buffer that is put back may be handed
// out again at once, because the stream runs its old uses before its new ones. Like its stream,
// it serves one goroutine at a time.
type Pool struct {
	device Device
	stream Stream
	// idle holds a stack for each size class, so that the buffer still in cache is reused first.
	idle [sizeClasses][]Buffer
}

const (
	smallestBlockBits = 10
	sizeClasses       = 2 * (64 - smallestBlockBits)
	// spareClasses lets a block serve a request down to a quarter of its size.
	spareClasses = 3
)

// NewPool returns an empty pool for stream.
func NewPool(dev Device, stream Stream) *Pool { return &Pool{device: dev, stream: stream} }

// Get returns n elements of unspecified content. If the device has no room, Get fails the stream,
// which then ignores all work, and returns a buffer of the right length with no memory.
func (p *Pool) Get(dtype DType, n int) Buffer {
	class := sizeClass(n * dtype.Size())
	block, found := p.takeIdle(class)
	if !found && p.stream.Err() == nil {
		block = p.allocate(classSize(class))
		block.class = uint8(class)
	}
	block.dtype, block.length = dtype, n
	return block
}

// takeIdle also considers larger blocks, or each size of batch would keep a set of its own.
func (p *Pool) takeIdle(least int) (block Buffer, found bool) {
	for class := least; class <= min(least+spareClasses, sizeClasses-1); class++ {
		if stack := p.idle[class]; len(stack) > 0 {
			p.idle[class] = stack[:len(stack)-1]
			return stack[len(stack)-1], true
		}
	}
	return Buffer{}, false
}

func (p *Pool) allocate(size int) Buffer {
	block, err := p.device.Alloc(Uint8, size)
	if errors.Is(err, ErrOutOfMemory) {
		p.Release()
		block, err = p.device.Alloc(Uint8, size)
	}
	if err != nil {
		p.stream.Fail(err)
		return Buffer{}
	}
	return block
}

// Put takes back a whole buffer from Get. It ignores the zero Buffer.
func (p *Pool) Put(b Buffer) {
	if b.host == nil && b.address == 0 {
		return
	}
	b.dtype, b.length = Uint8, classSize(int(b.class))
	p.idle[b.class] = append(p.idle[b.class], b)
}

// Release returns all idle buffers to the device.
func (p *Pool) Release() {
	for class, stack := range p.idle {
		for _, block := range stack {
			p.device.Free(block)
		}
		clear(stack)
		p.idle[class] = stack[:0]
	}
}

// sizeClass returns the first class whose blocks hold so many bytes.
func sizeClass(bytes int) int {
	class := 2 * (max(bits.Len(uint(max(bytes, 1)-1)), smallestBlockBits) - smallestBlockBits)
	if bytes > classSize(class) {
		class++
	}
	return class
}

// classSize alternates between 0.75 * 2^k and 2^k.
func classSize(class int) int { return (3 + class%2) << (class/2 + smallestBlockBits - 2) }
