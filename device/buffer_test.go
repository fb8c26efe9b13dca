package device_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/device"
)

func ExampleBuffer_Slice() {
	values := []float32{1, 2, 3, 4}
	middle := device.HostBuffer(device.Float32, values).Slice(1, 3)
	device.Values[float32](middle)[0] = 20
	fmt.Println(middle.Len(), middle.Size(), values)
	// Output: 2 8 [1 20 3 4]
}

func TestViewsOfAnAcceleratorsBufferCountInItsType(t *testing.T) {
	view := device.RemoteBuffer(device.BFloat16, 4096, 10).Slice(2, 10).Slice(2, 8)
	if view.Address() != 4104 || view.Len() != 6 || view.Size() != 12 || view.OnHost() {
		t.Errorf("%+v", view)
	}
	if words := view.As(device.Int32).Slice(1, 3); words.Address() != 4108 || words.Len() != 2 || words.Type() != device.Int32 {
		t.Errorf("%+v", words)
	}
}

func TestAsKeepsTheBytes(t *testing.T) {
	one := device.HostBuffer(device.Float32, []float32{0, 1}).As(device.Int32).Slice(1, 2)
	if got := device.Values[int32](one); !slices.Equal(got, []int32{0x3f800000}) {
		t.Errorf("got %x", got)
	}
}

func TestAnEmptyBufferIsNotNone(t *testing.T) {
	empty := device.HostBuffer(device.Int32, []int32{7}).Slice(1, 1)
	if empty.IsNone() || len(device.Values[int32](empty)) != 0 || !(device.Buffer{}).IsNone() || device.Values[int32](device.Buffer{}) != nil {
		t.Errorf("%+v", empty)
	}
}

func TestMisusePanics(t *testing.T) {
	b := device.RemoteBuffer(device.Float32, 4096, 4)
	for name, misuse := range map[string]func(){
		"before the start": func() { b.Slice(-1, 2) },
		"backwards":        func() { b.Slice(3, 2) },
		"past a view":      func() { b.Slice(0, 2).Slice(0, 3) },
		"from the host":    func() { device.Values[float32](b) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			misuse()
		})
	}
}
