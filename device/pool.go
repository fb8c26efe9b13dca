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
)

// NewPool returns an empty pool for stream.
func NewPool(dev Device, stream Stream) *Pool { return &Pool{device: dev, stream: stream} }

// Get returns n elements of unspecified content. If the device has no room, Get fails the stream,
// which then ignores all work, and returns a buffer of the right length with no memory.
func (p *Pool) Get(dtype DType, n int) Buffer {
	class, size := sizeClass(n * dtype.Size())
	var block Buffer
	if stack := p.idle[class]; len(stack) > 0 {
		block, p.idle[class] = stack[len(stack)-1], stack[:len(stack)-1]
	} else if p.stream.Err() == nil {
		block = p.allocate(size)
	}
	block.dtype, block.length = dtype, n
	return block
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
	class, size := sizeClass(b.Size())
	b.dtype, b.length = Uint8, size
	p.idle[class] = append(p.idle[class], b)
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

// sizeClass rounds bytes up to 2^k or 1.5 * 2^k.
func sizeClass(bytes int) (class, size int) {
	power := max(bits.Len(uint(max(bytes, 1)-1)), smallestBlockBits)
	class, size = 2*(power-smallestBlockBits)+1, 1<<power
	if smaller := size / 4 * 3; bytes <= smaller {
		return class - 1, smaller
	}
	return class, size
}
