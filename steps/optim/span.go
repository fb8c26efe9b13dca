package optim

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Span is a stretch of training, written "60 steps", "1.5 epochs" or "25%". At most one field is set.
type Span struct {
	Steps  int
	Epochs float64
	// Share is a part of the whole training, up to 1.
	Share float64
}

// UnmarshalText reads a number and its unit.
func (s *Span) UnmarshalText(text []byte) error {
	spelled := strings.ToLower(strings.TrimSpace(string(text)))
	number := strings.TrimRight(spelled, "%abcdefghijklmnopqrstuvwxyz")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch unit := spelled[len(number):]; {
	case err != nil || !(n >= 0 && n <= math.MaxInt32):
	case (unit == "step" || unit == "steps" || unit == "" && n == 0) && n == math.Trunc(n):
		*s = Span{Steps: int(n)}
		return nil
	case unit == "epoch" || unit == "epochs":
		*s = Span{Epochs: n}
		return nil
	case unit == "%" && n <= 100:
		*s = Span{Share: n / 100}
		return nil
	}
	return fmt.Errorf(`%q is no stretch of training: write a number with its unit, such as "60 steps", "1 epoch" or "25%%"`, text)
}

// String returns the span as it is written.
func (s Span) String() string {
	switch {
	case s.Epochs != 0:
		return fmt.Sprintf("%g epochs", s.Epochs)
	case s.Share != 0:
		return fmt.Sprintf("%.10g%%", 100*s.Share)
	default:
		return fmt.Sprintf("%d steps", s.Steps)
	}
}

// steps returns the span's length, taking every epoch to be as long as the current one.
func (s Span) steps(at Time) float64 {
	return float64(s.Steps) + (s.Epochs+s.Share*float64(at.Epochs))*float64(at.EpochSteps)
}
