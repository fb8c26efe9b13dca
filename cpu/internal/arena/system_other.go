//go:build !linux

package arena

import (
	"errors"
	"math"
)

// Limit returns a bound on the bytes that Go can allocate.
func Limit() int64 { return min(1<<46, math.MaxInt/2) }

func reserve(int) ([]byte, error) { return nil, errors.ErrUnsupported }

func limitHugePages([]byte, int) {}

func discard([]byte) {}

func release([]byte) {}
