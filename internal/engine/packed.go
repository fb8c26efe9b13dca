package engine

import (
	"cmp"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

// packedWeights holds matrices in the layout that the device multiplies fastest, for as long as they do not change.
type packedWeights struct {
	holders  int
	matrices map[packedKey]device.Buffer
}

type packedKey struct {
	weight device.Buffer
	sparse bool
}

// HoldWeights promises that no weights change until release is called, so that each matrix is packed only once.
// On a CPU, a row of a product then also has the same bits whatever other rows its batch has.
func (m *Model) HoldWeights() (release func()) {
	p := &m.pass
	if p.Stream.Lookup(device.Kernel{Name: special.PackedLinear{}.Kernel().Name, Type: p.Precision}) == nil {
		return func() {}
	}
	if p.packed.holders++; p.packed.holders == 1 {
		p.packed.matrices = map[packedKey]device.Buffer{}
	}
	return func() {
		if p.packed.holders--; p.packed.holders > 0 {
			return
		}
		for _, matrix := range p.packed.matrices {
			p.Pool.Put(matrix)
		}
		p.packed.matrices = nil
	}
}

// Multiply launches a product whose W is a part of the Weights.
func (p *Pass) Multiply(k kernel.Linear) {
	if p.packed.holders == 0 {
		device.Launch(p.Stream, k)
		return
	}
	k.W = p.packedWeight(k, false)
	device.Launch(p.Stream, special.PackedLinear(k))
}

// FeedForward is Multiply for two products.
func (p *Pass) FeedForward(k special.FeedForward) {
	if k.Packed = p.packed.holders > 0; k.Packed {
		k.First.W, k.Second.W = p.packedWeight(k.First, false), p.packedWeight(k.Second, true)
	}
	device.Launch(p.Stream, k)
}

func (p *Pass) packedWeight(k kernel.Linear, sparse bool) device.Buffer {
	key, pack := packedKey{k.W, sparse}, special.PackWeight{W: k.W, In: k.In, Out: k.Out, Sparse: sparse}
	if pack.Packed = p.packed.matrices[key]; pack.Packed.IsNone() {
		pack.Packed = p.Pool.Get(k.W.Type(), pack.Len())
		p.packed.matrices[key] = pack.Packed
		device.Launch(p.Stream, pack)
	}
	return pack.Packed
}

// inUse returns the form of a weight that products read.
func (w *packedWeights) inUse(weight device.Buffer) device.Buffer {
	return cmp.Or(w.matrices[packedKey{weight, false}], w.matrices[packedKey{weight, true}], weight)
}
