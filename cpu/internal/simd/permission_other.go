//go:build amd64 && !linux && !noasm

package simd

import "errors"

func systemHasTiles() bool { return false }

func claimTiles() error { return errors.ErrUnsupported }
