// Package keyed derives random numbers from where they are used, so that nothing is drawn in
// sequence and no generator's state needs saving. The bits are part of what users rely on.
package keyed

import "math"

// Key names a random value. Key(seed) is the root from which all others derive.
type Key uint64

const golden = 0x9e3779b97f4a7c15

// With derives the key of the n-th thing under k. The steps are SplitMix64's output function.
func (k Key) With(n uint64) Key { return Key(mix(mix(uint64(k)+golden) + n*golden)) }

// Named derives the key of the thing called name under k.
func (k Key) Named(name string) Key {
	for i := range len(name) {
		k = k.With(uint64(name[i]))
	}
	return k.With(uint64(len(name)) << 8)
}

// Uniform returns the key's value in [0, 1).
func (k Key) Uniform() float64 { return float64(k>>11) / (1 << 53) }

// Normal returns the key's value from the standard normal distribution.
func (k Key) Normal() float64 {
	radius := math.Sqrt(-2 * math.Log(1-k.With(0).Uniform()))
	return radius * math.Cos(2*math.Pi*k.With(1).Uniform())
}

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
