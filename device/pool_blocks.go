package device

import "math/bits"

// blockStacks holds an accelerator's idle blocks, a stack for each size class, so that the block still
// in cache is reused first. Taking one is quick, which counts where launches bound a step.
type blockStacks [sizeClasses][]Buffer

const (
	smallestBlockBits = 10
	sizeClasses       = 2 * (64 - smallestBlockBits)
	// spareClasses lets a block serve a request down to a quarter of its size.
	spareClasses = 3
)

func allocBlock(dev Device, size int) (Buffer, error) {
	class := sizeClass(size)
	block, err := dev.Alloc(Uint8, classSize(class))
	block.class = uint8(class)
	return block, err
}

// take also considers larger blocks, or each size of batch would keep a set of its own.
func (s *blockStacks) take(size int) (block Buffer, found bool) {
	least := sizeClass(size)
	for class := least; class <= min(least+spareClasses, sizeClasses-1); class++ {
		if stack := s[class]; len(stack) > 0 {
			s[class] = stack[:len(stack)-1]
			return stack[len(stack)-1], true
		}
	}
	return Buffer{}, false
}

func (s *blockStacks) put(b Buffer) {
	b.dtype, b.length = Uint8, classSize(int(b.class))
	s[b.class] = append(s[b.class], b)
}

func (s *blockStacks) release(dev Device) {
	for class, stack := range s {
		for _, block := range stack {
			dev.Free(block)
		}
		clear(stack)
		s[class] = stack[:0]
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
