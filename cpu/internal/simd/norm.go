package simd

import "math"

// normalize is special.LayerNorm on len(stats)/2 rows of len(gain) columns.
func normalize(stats, y, x, gain, bias []float32, epsilon float32) {
	cols := len(gain)
	for i := range len(stats) / 2 {
		y, x := y[i*cols:][:cols], x[i*cols:][:cols]
		mean := sum(x) / float32(cols)
		var squares float64
		for _, v := range x {
			squares += float64((v - mean) * (v - mean))
		}
		rstd := float32(1 / math.Sqrt(squares/float64(cols)+float64(epsilon)))
		for j, v := range x {
			y[j] = (v-mean)*rstd*gain[j] + bias[j]
		}
		stats[2*i], stats[2*i+1] = mean, rstd
	}
}

// normalizeGrad is special.LayerNormGrad on the same rows. The vector sets use room, which is as long as stats.
func normalizeGrad(stats, dx, dGain, dBias, dy, x, gain, _ []float32, accumulate bool) {
	cols := len(gain)
	for i := range len(stats) / 2 {
		dx, dy, x, mean, rstd := dx[i*cols:][:cols], dy[i*cols:][:cols], x[i*cols:][:cols], stats[2*i], stats[2*i+1]
		var total, moment float32
		for j, v := range x {
			normal, g := (v-mean)*rstd, dy[j]*gain[j]
			dGain[j] += dy[j] * normal
			dBias[j] += dy[j]
			total += g
			moment += g * normal
		}
		shift, tilt := total/float32(cols), moment/float32(cols)
		for j, v := range x {
			grad := (dy[j]*gain[j] - shift - (v-mean)*rstd*tilt) * rstd
			if accumulate {
				grad += dx[j]
			}
			dx[j] = grad
		}
	}
}
