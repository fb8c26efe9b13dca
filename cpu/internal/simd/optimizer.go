package simd

import "math"

// OptimizerLoops update parameters. In the vector sets they take subnormal numbers for 0.
type OptimizerLoops struct {
	AdamW func(params, grads, m, v []float32, step *AdamStep)
	SGD   func(params, grads, velocity []float32, step *SGDStep)
}

var plainOptimizer = OptimizerLoops{AdamW: adamW, SGD: sgd}

// AdamStep holds the factors of one AdamW update.
type AdamStep struct {
	GradFactor   float32
	Beta1, Beta2 float32
	// Rest1 and Rest2 are 1 - Beta.
	Rest1, Rest2 float32
	// Keep is what weight decay leaves, and Rate the learning rate over the first bias correction.
	Keep, Rate float32
	// RootFactor is 1 / sqrt of the second bias correction.
	RootFactor, Epsilon float32
	// L2 is the share of a parameter that is added to its gradient.
	L2 float32
}

func adamW(params, grads, m, v []float32, s *AdamStep) {
	for i := range params {
		g := grads[i]*s.GradFactor + s.L2*params[i]
		grads[i] = 0
		m[i] = s.Beta1*m[i] + s.Rest1*g
		v[i] = s.Beta2*v[i] + s.Rest2*g*g
		root := float32(math.Sqrt(float64(v[i])))
		params[i] = params[i]*s.Keep - s.Rate*(m[i]/(root*s.RootFactor+s.Epsilon))
	}
}

// SGDStep holds the factors of one update by gradient descent.
type SGDStep struct {
	GradFactor, L2, Momentum float32
	// GradRate and VelocityRate are how far a parameter moves against each.
	GradRate, VelocityRate float32
}

// sgd clears grads last, so that without momentum it can serve as velocity too.
func sgd(params, grads, velocity []float32, s *SGDStep) {
	for i := range params {
		g := grads[i]*s.GradFactor + s.L2*params[i]
		v := s.Momentum*velocity[i] + g
		velocity[i] = v
		grads[i] = 0
		params[i] -= s.GradRate*g + s.VelocityRate*v
	}
}
