package cpu

import (
	"fmt"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

type linearShape struct{ rows, in, out int }

// Between them, these cross every block of the product in each of its three transpositions.
var linearShapes = []linearShape{
	{0, 4, 4}, {4, 0, 4}, {4, 4, 0}, {1, 1, 1}, {1, 130, 67}, {2, 300, 515}, {5, 3, 7}, {7, 17, 9}, {13, 128, 43},
	{50, 64, 96}, {9, 259, 277}, {7, 128, 530}, {9, 530, 70}, {263, 141, 53}, {530, 9, 70}, {270, 5, 1030},
}

// filler makes a case's operand.
type filler func(f *fixture, n int) device.Buffer

func checkLinearCase(t *testing.T, s linearShape, parts int, fillX, fillW filler) {
	verify(t, fmt.Sprintf("%dx%dx%d,parts=%04b", s.rows, s.in, s.out, parts), func(f *fixture) {
		k := kernel.Linear{
			Y: f.output(s.rows * s.out), X: fillX(f, s.rows*s.in), W: fillW(f, s.out*s.in),
			Rows: s.rows, In: s.in, Out: s.out, Epilogue: f.epilogue(parts, s.rows, s.out),
		}
		if launch(f, k); !f.judge {
			return
		}
		x, w, y := doubles(k.X), doubles(k.W), make([]float64, s.rows*s.out)
		for i := range y {
			weights := w[i%s.out*s.in:]
			for j, v := range x[i/s.out*s.in:][:s.in] {
				y[i] += v * weights[j]
			}
		}
		f.near("Y", k.Y, epilogueOf(k.Epilogue, s.out)(y), sumTolerance(s.in))
	})
}

func TestLinear(t *testing.T) {
	try := func(s linearShape, parts int) { checkLinearCase(t, s, parts, (*fixture).input, (*fixture).input) }
	for _, s := range linearShapes {
		try(s, 0)
		try(s, 15)
	}
	for parts := range 16 {
		try(linearShape{7, 17, 19}, parts)
	}
}

func checkLinearGradCase(t *testing.T, s linearShape, accumulate bool, wanted string, fillDY, fillX, fillW filler) {
	verify(t, fmt.Sprintf("%dx%dx%d,accumulate=%v,%s", s.rows, s.in, s.out, accumulate, wanted), func(f *fixture) {
		k := kernel.LinearGrad{
			DY: fillDY(f, s.rows*s.out), X: fillX(f, s.rows*s.in), W: fillW(f, s.out*s.in),
			Rows: s.rows, In: s.in, Out: s.out, Accumulate: accumulate,
		}
		dy, x, w := doubles(k.DY), doubles(k.X), doubles(k.W)
		var dx, dw []float64
		k.DX, dx = f.gradient(s.rows*s.in, accumulate)
		k.DW, dw = f.gradient(s.out*s.in, true)
		switch wanted {
		case "DX":
			k.DW, k.X = device.Buffer{}, device.Buffer{}
		case "DW":
			k.DX, k.W = device.Buffer{}, device.Buffer{}
		}
		if launch(f, k); !f.judge {
			return
		}
		for i, g := range dy {
			input, weights := i/s.out*s.in, i%s.out*s.in
			for j := range s.in {
				dx[input+j] += g * w[weights+j]
				dw[weights+j] += g * x[input+j]
			}
		}
		if !k.DX.IsNone() {
			f.near("DX", k.DX, dx, sumTolerance(s.out))
		}
		if !k.DW.IsNone() {
			f.near("DW", k.DW, dw, sumTolerance(s.rows))
		}
	})
}

func TestLinearGrad(t *testing.T) {
	try := func(s linearShape, accumulate bool, wanted string) {
		checkLinearGradCase(t, s, accumulate, wanted, (*fixture).input, (*fixture).input, (*fixture).input)
	}
	for i, s := range linearShapes {
		try(s, i%2 == 0, "both")
	}
	try(linearShape{4, 4, 0}, false, "DX")
	try(linearShape{50, 64, 96}, true, "DX")
	try(linearShape{50, 64, 96}, false, "DW")
}
