package ops

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

// classifier is a linear layer and the cross-entropy of its scores. It takes some rows at a time
// through both, and back, so that a large vocabulary's scores never exist for the whole batch.
type classifier struct {
	linear rowwise
	loss   crossEntropy
}

// leastClasses make the saving worth it: with fewer, the layers stay apart, as a profile shows them best.
var leastClasses = 1024

// Fuse takes over a wide linear layer with nothing after its bias.
func (c crossEntropy) Fuse(producer graph.Layer, _ *graph.Value) graph.Layer {
	r, ok := producer.(rowwise)
	if ok && r.weight != nil && r.width >= leastClasses && r.activation == kernel.Identity && r.dropoutRate == 0 && r.residual == nil {
		return classifier{r, c}
	}
	return nil
}

// mostRows returns how many rows of scores may exist at once. Each lot passes over the whole
// weight and its gradient, which an accelerator needs many more rows to repay.
var mostRows = func(classes int, onHost bool) int {
	if onHost {
		return max(1<<20/classes, 256)
	}
	return max(64<<20/classes, 4096)
}

func (c classifier) Forward(p *graph.Pass) {
	r, stream := c.linear, p.Stream()
	x, rows, in, classes := p.Data(r.x), p.Rows(r.x), r.x.Width(), r.width
	lots := max((rows-1)/mostRows(classes, x.OnHost()), 0) + 1
	each := (rows + lots - 1) / lots
	scores, losses := p.Scratch(x.Type(), each*classes), p.Scratch(device.Float32, rows)

	product := kernel.Linear{Y: scores, W: p.Weight(r.weight), In: in, Out: classes, Epilogue: kernel.Epilogue{Bias: p.Param(r.bias)}}
	loss := special.CrossEntropy{Logits: scores, Classes: classes, Smoothing: c.loss.smoothing}
	biasGrad := kernel.PointwiseGrad{DY: scores, Cols: classes}
	productGrad := kernel.LinearGrad{DY: scores, W: product.W, In: in, Out: classes}
	var dx device.Buffer
	if p.Training() {
		loss.DLogits, biasGrad.DBias, productGrad.DW = scores, gradUnlessFrozen(p, r.bias), gradUnlessFrozen(p, r.weight)
		loss.Scale, loss.LossScale = p.LossGradScale()
		dx, productGrad.Accumulate = p.InputGrad(r.x)
	}
	for from := 0; from < rows; from += each {
		to := min(from+each, rows)
		product.Rows, loss.Rows, biasGrad.Rows, productGrad.Rows = to-from, to-from, to-from, to-from
		product.X, loss.Targets, loss.Losses = x.Slice(from*in, to*in), p.Data(c.loss.target).Slice(from, to), losses.Slice(from, to)
		p.Multiply(product)
		device.Launch(stream, loss)
		if !p.Training() {
			continue
		}
		if !biasGrad.DBias.IsNone() {
			device.Launch(stream, biasGrad)
		}
		if productGrad.X = product.X; !dx.IsNone() {
			productGrad.DX = dx.Slice(from*in, to*in)
		}
		device.Launch(stream, productGrad)
	}
	p.AddLoss(losses)
}

// Backward has nothing left to do.
func (classifier) Backward(*graph.Pass) {}
