package cpu

import (
	"math"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

func init() {
	builtIn("adamw", checkAdamW, adamW, device.Float32)
	builtIn("sgd", checkSGD, sgd, device.Float32)
}

// update checks what all optimizers take.
func (c checker) update(params, grads, steps, state, rounded device.Buffer) checker {
	n := params.Len()
	c = c.floats("Params", params, n, 1).floats("Grads", grads, n, 1).
		holds("Steps", steps, device.Int32, 1, 1).floats("State", state, 1, kernel.ClipStateLen)
	switch rounded.Type() {
	case 0:
		return c
	case device.BFloat16, device.Float16:
		return c.holds("Rounded", rounded, rounded.Type(), n, 1)
	default:
		return c.failf("Rounded is %v: pass bfloat16, float16 or none", rounded.Type())
	}
}

func checkAdamW(c checker, k special.AdamW) checker {
	return c.update(k.Params, k.Grads, k.Steps, k.State, k.Rounded).floats("M", k.M, k.Params.Len(), 1).floats("V", k.V, k.Params.Len(), 1)
}

type adamJob struct {
	special.AdamW
	step simd.AdamStep
}

func adamW(s *stream, k special.AdamW) {
	state, n := floats(k.State), k.Params.Len()
	if state[kernel.ClipSkip] != 0 {
		zero(s, kernel.Zero{Dst: k.Grads.Slice(0, n)})
		return
	}
	ints(k.Steps)[0]++
	t := float64(ints(k.Steps)[0])
	step := simd.AdamStep{
		GradFactor: state[kernel.ClipFactor], Beta1: k.Beta1, Beta2: k.Beta2, Rest1: 1 - k.Beta1, Rest2: 1 - k.Beta2,
		Keep:       float32(1 - float64(k.LR)*float64(k.WeightDecay)),
		Rate:       float32(float64(k.LR) / (1 - math.Pow(float64(k.Beta1), t))),
		RootFactor: float32(1 / math.Sqrt(1-math.Pow(float64(k.Beta2), t))), Epsilon: k.Epsilon, L2: k.L2,
	}
	split(s, adamJob{k, step}, n, 2, func(w *worker, k *adamJob, from, to int) {
		for ; from < to; from += piece {
			end := min(from+piece, to)
			w.AdamW(floats(k.Params)[from:end], floats(k.Grads)[from:end], floats(k.M)[from:end], floats(k.V)[from:end], &k.step)
			if !k.Rounded.IsNone() {
				convertRange(w, k.Rounded.Slice(from, end), k.Params.Slice(from, end), 1)
			}
		}
	})
}

func checkSGD(c checker, k special.SGD) checker {
	if k.Momentum != 0 || !k.Velocity.IsNone() {
		c = c.floats("Velocity", k.Velocity, k.Params.Len(), 1)
	}
	return c.update(k.Params, k.Grads, k.Steps, k.State, k.Rounded)
}

type sgdJob struct {
	special.SGD
	step simd.SGDStep
}

func sgd(s *stream, k special.SGD) {
	state, n := floats(k.State), k.Params.Len()
	if state[kernel.ClipSkip] != 0 {
		zero(s, kernel.Zero{Dst: k.Grads.Slice(0, n)})
		return
	}
	ints(k.Steps)[0]++
	step := simd.SGDStep{GradFactor: state[kernel.ClipFactor], L2: k.L2, Momentum: k.Momentum, VelocityRate: k.LR}
	if k.Nesterov {
		step.GradRate, step.VelocityRate = k.LR, k.LR*k.Momentum
	}
	if k.Velocity.IsNone() {
		k.Velocity = k.Grads
	}
	split(s, sgdJob{k, step}, n, 1, func(w *worker, k *sgdJob, from, to int) {
		for ; from < to; from += piece {
			end := min(from+piece, to)
			w.SGD(floats(k.Params)[from:end], floats(k.Grads)[from:end], floats(k.Velocity)[from:end], &k.step)
			if !k.Rounded.IsNone() {
				convertRange(w, k.Rounded.Slice(from, end), k.Params.Slice(from, end), 1)
			}
		}
	})
}
