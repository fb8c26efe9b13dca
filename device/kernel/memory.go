package kernel

import "github.com/gopipe/gopipe/device"

// Zero clears all of Dst, of any type.
type Zero struct{ Dst device.Buffer }

// Kernel names the kernel.
func (Zero) Kernel() device.Kernel { return device.Kernel{Name: "zero", Type: device.Uint8} }

// Copy copies all of Src, of any type, to Dst of the same size.
type Copy struct{ Dst, Src device.Buffer }

// Kernel names the kernel.
func (Copy) Kernel() device.Kernel { return device.Kernel{Name: "copy", Type: device.Uint8} }

// Convert stores Src * Scale in Dst of the same length, rounding to the nearest even. One of the
// two is float32 and the other any float type; every device has all three. Dst may be Src.
type Convert struct {
	Dst, Src device.Buffer
	Scale    float32
}

// Kernel names the kernel after the narrower type.
func (k Convert) Kernel() device.Kernel {
	if k.Dst.Type() == device.Float32 {
		return device.Kernel{Name: "convert", Type: k.Src.Type()}
	}
	return device.Kernel{Name: "convert", Type: k.Dst.Type()}
}

// CopyRows copies, for each i below Rows, Cols elements from row From[i] of Src to row To[i] of Dst.
// Where From or To is none, the row is i. No row of Dst is named twice.
type CopyRows struct {
	Dst, Src   Strided
	To, From   device.Buffer
	Rows, Cols int
}

// Kernel names the kernel.
func (k CopyRows) Kernel() device.Kernel {
	return device.Kernel{Name: "copy_rows", Type: k.Dst.Data.Type()}
}
