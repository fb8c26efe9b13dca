package cpu

import (
	"fmt"
	"math"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

var activations = map[kernel.Activation]func(float64) float64{
	kernel.Identity: func(x float64) float64 { return x },
	kernel.ReLU:     func(x float64) float64 { return math.Max(x, 0) },
	kernel.GELU:     func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 },
	kernel.SiLU:     func(x float64) float64 { return x * (1 + math.Tanh(x/2)) / 2 },
	kernel.Tanh:     math.Tanh,
	kernel.Sigmoid:  func(x float64) float64 { return (1 + math.Tanh(x/2)) / 2 },
}

func dropped(d kernel.Dropout, i, j int, x float64) float64 {
	if d.Rate != 0 && kernel.DropoutBits(d.RowKey(ints(d.Sequence)[i], ints(d.Position)[i]), uint32(j)) < d.Threshold() {
		return 0
	}
	return x / (1 - float64(d.Rate))
}

// epilogueOf returns the reference of e, having read e's buffers before a kernel can change them.
func epilogueOf(e kernel.Epilogue, cols int) func(x []float64) []float64 {
	bias, residual := doubles(e.Bias), doubles(e.Residual)
	return func(x []float64) []float64 {
		y := make([]float64, len(x))
		for i, v := range x {
			if len(bias) > 0 {
				v += bias[i%cols]
			}
			if y[i] = dropped(e.Dropout, i/cols, i%cols, activations[e.Activation](v)); len(residual) > 0 {
				y[i] += residual[i]
			}
		}
		return y
	}
}

// epilogue has the bias, ReLU, dropout and the residual as the bits of parts say.
func (f *fixture) epilogue(parts, rows, cols int) (e kernel.Epilogue) {
	if parts&1 != 0 {
		e.Bias = f.input(cols)
	}
	if parts&2 != 0 {
		e.Activation = kernel.ReLU
	}
	if parts&4 != 0 {
		e.Dropout = f.dropout(0.3, rows)
	}
	if parts&8 != 0 {
		e.Residual = f.input(rows * cols)
	}
	return e
}

func TestPointwise(t *testing.T) {
	try := func(s shape, parts int, activation kernel.Activation, into string) {
		verify(t, fmt.Sprintf("%v,parts=%04b,activation=%d,into=%s", s, parts, activation, into), func(f *fixture) {
			k := kernel.Pointwise{X: f.input(s.rows * s.cols), Rows: s.rows, Cols: s.cols, Epilogue: f.epilogue(parts, s.rows, s.cols)}
			k.Activation = max(k.Activation, activation)
			k.Y = map[string]device.Buffer{"Y": f.output(s.rows * s.cols), "X": k.X, "Residual": k.Residual}[into]
			x, reference := doubles(k.X), epilogueOf(k.Epilogue, s.cols)
			if launch(f, k); f.judge {
				f.near("Y", k.Y, reference(x), 1e-6)
			}
		})
	}
	for _, s := range shapes {
		try(s, 15, 0, "Y")
	}
	for parts := range 16 {
		try(shape{5, 43}, parts, 0, "Y")
		try(shape{5, 43}, parts, 0, "X")
		try(shape{5, 43}, parts|8, 0, "Residual")
	}
	for activation := range activations {
		try(shape{5, 43}, 13, activation, "Y")
	}
}

func TestPointwiseGrad(t *testing.T) {
	try := func(s shape, activation kernel.Activation, rate float32, accumulate bool, into string) {
		verify(t, fmt.Sprintf("%v,activation=%d,rate=%v,accumulate=%v,into=%s", s, activation, rate, accumulate, into), func(f *fixture) {
			n := s.rows * s.cols
			k := kernel.PointwiseGrad{DY: f.input(n), Rows: s.rows, Cols: s.cols, Activation: activation, Dropout: f.dropout(rate, s.rows), Accumulate: accumulate}
			if activation != kernel.Identity {
				k.At = f.input(n)
			}
			dy, at := doubles(k.DY), doubles(k.At)
			var dx, dBias []float64
			k.DX, dx = f.gradient(n, accumulate)
			k.DBias, dBias = f.gradient(s.cols, true)
			switch into {
			case "DY":
				if k.DX = k.DY; accumulate {
					dx = doubles(k.DY)
				}
			case "DX":
				k.DBias = device.Buffer{}
			case "DBias":
				k.DX = device.Buffer{}
			}
			if launch(f, k); !f.judge {
				return
			}
			for i := range n {
				g := dropped(k.Dropout, i/s.cols, i%s.cols, dy[i])
				if activation == kernel.ReLU && at[i] <= 0 {
					g = 0
				} else if h, fn := 1e-7, activations[activation]; activation != kernel.Identity {
					g *= (fn(at[i]+h) - fn(at[i]-h)) / (2 * h)
				}
				dx[i] += g
				dBias[i%s.cols] += g
			}
			if !k.DX.IsNone() {
				f.near("DX", k.DX, dx, 1e-6)
			}
			if !k.DBias.IsNone() {
				f.near("DBias", k.DBias, dBias, sumTolerance(s.rows))
			}
		})
	}
	for _, s := range shapes {
		try(s, kernel.ReLU, 0.3, false, "both")
	}
	try(shape{2500, 3}, kernel.Identity, 0, false, "DBias")
	for _, into := range []string{"both", "DX", "DBias", "DY"} {
		for _, accumulate := range []bool{false, true} {
			try(shape{5, 43}, kernel.Identity, 0, accumulate, into)
			try(shape{5, 43}, kernel.Identity, 0.3, accumulate, into)
			try(shape{5, 43}, kernel.ReLU, 0, accumulate, into)
		}
	}
	for activation := range activations {
		try(shape{5, 43}, activation, 0.3, true, "both")
	}
}
