package device

import "errors"

// Pool is a caching allocator for the work of one stream. A buffer that is put back may be handed
// out again at once, because the stream runs its old uses before its new ones. Like its stream,
// it serves one goroutine at a time.
type Pool struct {
	device Device
	stream Stream
	// The first block shows whether the device's memory is the host's, and so which of these holds the pool's.
	onHost  bool
	blocks  blockStacks
	regions regions
}

// NewPool returns an empty pool for stream.
func NewPool(dev Device, stream Stream) *Pool { return &Pool{device: dev, stream: stream} }

// Get returns n elements of unspecified content. If the device has no room, Get fails the stream,
// which then ignores all work, and returns a buffer of the right length with no memory.
func (p *Pool) Get(dtype DType, n int) Buffer {
	size := n * dtype.Size()
	block, found := p.takeIdle(size)
	if !found && p.stream.Err() == nil {
		var err error
		if block, err = p.grow(size); errors.Is(err, ErrOutOfMemory) {
			p.Release()
			p.regions.scarce = true
			block, err = p.grow(size)
		}
		if err != nil {
			p.stream.Fail(err)
			block = Buffer{}
		}
	}
	if err := p.regions.reportSpare(p.device); err != nil {
		p.stream.Fail(err)
	}
	block.dtype, block.length = dtype, n
	return block
}

func (p *Pool) takeIdle(size int) (block Buffer, found bool) {
	if p.onHost {
		return p.regions.take(size)
	}
	return p.blocks.take(size)
}

func (p *Pool) grow(size int) (Buffer, error) {
	if p.onHost {
		return p.regions.grow(p.device, size)
	}
	block, err := allocBlock(p.device, size)
	if err != nil || !block.OnHost() {
		return block, err
	}
	p.device.Free(block)
	p.onHost = true
	return p.regions.grow(p.device, size)
}

// Put takes back a whole buffer from Get. It ignores the zero Buffer.
func (p *Pool) Put(b Buffer) {
	switch {
	case b.host == nil && b.address == 0:
	case !p.onHost:
		p.blocks.put(b)
	case !p.regions.put(b):
		p.stream.Fail(errors.New("device: a pool was given a buffer that it has not lent: put each buffer from Get back once, and whole"))
	default:
		p.regions.merge(p.device)
	}
}

// Release returns idle memory to the device: all of it, if every buffer is back.
func (p *Pool) Release() {
	p.blocks.release(p.device)
	p.regions.release(p.device)
}
