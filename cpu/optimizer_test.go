package cpu

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

var flatLengths = []int{0, 1, 23, 70001}

func TestClipMeasures(t *testing.T) {
	for _, n := range flatLengths {
		verify(t, fmt.Sprint(n), func(f *fixture) {
			k, squares := kernel.Clip{State: f.of(9, 9, 9, 4, 7), Grads: f.input(n), MaxNorm: 1}, 0.0
			launch(f, k)
			for _, g := range doubles(k.Grads) {
				squares += g * g
			}
			norm, skip := math.Sqrt(squares)/4, 0.0
			if math.IsNaN(norm) {
				skip = 1
			}
			f.near("State", k.State, []float64{norm, min(1, 1/(norm+1e-6)) / 4, skip, 4, 7}, 1e-7)
		})
	}
}

func TestClipByPartsGivesTheSameBits(t *testing.T) {
	for _, n := range flatLengths {
		verify(t, fmt.Sprint(n), func(f *fixture) {
			whole := kernel.Clip{State: f.of(9, 9, 9, 4, 7), Grads: f.random(n), MaxNorm: 1}
			parts := special.ClipBySquares{Clip: whole, Sums: buffer(f, device.Int64, make([]int64, special.Chunks))}
			parts.State = f.of(9, 9, 9, 4, 7)
			for _, chunks := range [][2]int{{0, 21}, {21, 21}, {21, special.Chunks}} {
				k := special.Squares{Sums: buffer(f, device.Int64, slices.Repeat([]int64{1}, special.Chunks)), X: whole.Grads, From: chunks[0], To: chunks[1]}
				launch(f, k)
				for i, sum := range device.Values[int64](k.Sums) {
					device.Values[int64](parts.Sums)[i] += sum
				}
			}
			launch(f, whole)
			if launch(f, parts); !slices.Equal(floats(parts.State), floats(whole.State)) {
				f.Errorf("the state is %v by parts and %v whole", floats(parts.State), floats(whole.State))
			}
		})
	}
}

func TestClipLossScale(t *testing.T) {
	for _, c := range []struct {
		name              string
		grad, scale, good float32
		want              []float64
	}{
		{"counts", 8, 4, 1, []float64{2, 0.25, 0, 4, 2}},
		{"grows", 8, 4, 2, []float64{2, 0.25, 0, 8, 0}},
		{"stops growing", 0x1p24, 0x1p24, 2, []float64{1, 0x1p-24, 0, 0x1p24, 0}},
		{"halves", minusInfinity, 4, 1, []float64{math.Inf(1), 0.25, 1, 2, 0}},
		{"stops halving", nan, 1, 1, []float64{math.NaN(), 1, 1, 1, 0}},
		{"square beyond float32", 0x1p100, 1, 0, []float64{0x1p100, 1, 0, 1, 1}},
	} {
		verify(t, c.name, func(f *fixture) {
			k := kernel.Clip{State: f.of(0, 0, 0, c.scale, c.good), Grads: f.of(c.grad), GrowAfter: 3}
			launch(f, k)
			f.near("State", k.State, c.want, 0)
		})
	}
}

func TestAdamW(t *testing.T) {
	const lr, beta1, beta2, epsilon, decay, l2 = 0.125, 0.875, 0.96875, 0x1p-10, 0.25, 0.0625
	for i, n := range flatLengths {
		verify(t, fmt.Sprint(n), func(f *fixture) {
			rounding := []device.DType{device.BFloat16, device.Float16}[i%2]
			k := special.AdamW{
				Params: f.input(n), Grads: f.input(n), M: f.input(n), V: f.input(n), Steps: f.ints(2), State: f.of(0, 0.5, 0, 1, 0),
				Rounded: buffer(f, rounding, make([]uint16, n)), LR: lr, Beta1: beta1, Beta2: beta2, Epsilon: epsilon, WeightDecay: decay, L2: l2,
			}
			for j, x := range floats(k.V) {
				floats(k.V)[j] = x * x
			}
			params, grads, m, v := doubles(k.Params), doubles(k.Grads), doubles(k.M), doubles(k.V)
			launch(f, k)
			correction1, correction2 := 1-beta1*beta1*beta1, 1-beta2*beta2*beta2
			for j := range params {
				g := grads[j]/2 + l2*params[j]
				m[j], v[j] = beta1*m[j]+(1-beta1)*g, beta2*v[j]+(1-beta2)*g*g
				params[j] = params[j]*(1-lr*decay) - lr*m[j]/correction1/(math.Sqrt(v[j]/correction2)+epsilon)
			}
			f.near("Params", k.Params, params, 5e-7)
			f.near("M", k.M, m, 2e-7)
			f.near("V", k.V, v, 2e-7)
			f.near("Grads", k.Grads, make([]float64, n), 0)
			rounded := buffer(f, rounding, make([]uint16, n))
			launch(f, kernel.Convert{Dst: rounded, Src: k.Params, Scale: 1})
			if !slices.Equal(device.Values[uint16](k.Rounded), device.Values[uint16](rounded)) || ints(k.Steps)[0] != 3 {
				f.Errorf("Rounded is not the new Params, or Steps, %d, is not 3", ints(k.Steps)[0])
			}
		})
	}
	verify(t, "skip", func(f *fixture) {
		k := special.AdamW{Params: f.of(1), Grads: f.of(nan), M: f.of(2), V: f.of(3), Steps: f.ints(4), State: f.of(nan, nan, 1, 1, 0), LR: 1}
		launch(f, k)
		got := slices.Concat(floats(k.Params), floats(k.Grads), floats(k.M), floats(k.V), []float32{float32(ints(k.Steps)[0])})
		if !slices.Equal(got, []float32{1, 0, 2, 3, 4}) {
			f.Errorf("Params, Grads, M, V, Steps = %v", got)
		}
	})
}

func TestSGD(t *testing.T) {
	const lr, l2 = 0.125, 0.25
	for _, n := range flatLengths {
		for _, c := range []special.SGD{{}, {Momentum: 0.875}, {Momentum: 0.875, Nesterov: true}} {
			verify(t, fmt.Sprint(n, c.Momentum, c.Nesterov), func(f *fixture) {
				k, momentum, velocity := c, float64(c.Momentum), make([]float64, n)
				k.Params, k.Grads, k.Steps, k.State = f.input(n), f.input(n), f.ints(2), f.of(0, 0.5, 0, 1, 0)
				k.Rounded, k.LR, k.L2 = buffer(f, device.BFloat16, make([]uint16, n)), lr, l2
				if momentum != 0 {
					k.Velocity = f.input(n)
					velocity = doubles(k.Velocity)
				}
				params, grads := doubles(k.Params), doubles(k.Grads)
				launch(f, k)
				for j := range params {
					g := grads[j]/2 + l2*params[j]
					if velocity[j] = momentum*velocity[j] + g; k.Nesterov {
						params[j] -= lr * (g + momentum*velocity[j])
					} else {
						params[j] -= lr * velocity[j]
					}
				}
				f.near("Params", k.Params, params, 2e-7)
				f.near("Grads", k.Grads, make([]float64, n), 0)
				if momentum != 0 {
					f.near("Velocity", k.Velocity, velocity, 2e-7)
				}
				rounded := buffer(f, device.BFloat16, make([]uint16, n))
				launch(f, kernel.Convert{Dst: rounded, Src: k.Params, Scale: 1})
				if !slices.Equal(device.Values[uint16](k.Rounded), device.Values[uint16](rounded)) || ints(k.Steps)[0] != 3 {
					f.Errorf("Rounded is not the new Params, or Steps, %d, is not 3", ints(k.Steps)[0])
				}
			})
		}
	}
}
