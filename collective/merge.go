package collective

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/gopipe/gopipe/device"
)

// Array is a dense row-major array in host memory. The zero Array has no rows, and fits any shape.
type Array[T device.Element] struct {
	Shape  []int
	Values []T
}

// Merge returns, on every rank, the rows of all ranks' arrays in rank order. Every axis after the
// first grows to its largest size on any rank, filled with pad. No row is added or dropped.
func Merge[T device.Element](
	ctx context.Context, group Group, dev device.Device, stream device.Stream, call Call, own Array[T], pad T,
) (Array[T], error) {
	via := gatherer{group, dev, stream, call}
	shapes, err := gatherShapes(ctx, via, own.Shape, len(own.Values))
	if err != nil {
		return Array[T]{}, err
	}
	var merged Array[T]
	longest := 0
	for _, shape := range shapes {
		if merged.Shape == nil && shape != nil {
			merged.Shape = make([]int, len(shape))
		}
		for axis, size := range shape {
			if axis == 0 {
				size += merged.Shape[0]
			}
			merged.Shape[axis] = max(merged.Shape[axis], size)
		}
		longest = max(longest, elements(shape))
	}
	parts, err := gather(ctx, via, own.Values, longest)
	if err != nil {
		return Array[T]{}, err
	}
	merged.Values = slices.Repeat([]T{pad}, elements(merged.Shape))
	rest := merged.Values
	for rank, shape := range shapes {
		if len(rest) > 0 && shape != nil {
			place(rest, merged.Shape, parts[rank][:elements(shape)], shape)
			rest = rest[shape[0]*len(merged.Values)/merged.Shape[0]:]
		}
	}
	return merged, nil
}

// gatherShapes returns every rank's shape. All ranks check all shapes, so that they fail together.
func gatherShapes(ctx context.Context, via gatherer, own []int, values int) ([][]int, error) {
	counts, err := gather(ctx, via, []int64{int64(len(own)), int64(values)}, 2)
	if err != nil {
		return nil, err
	}
	axes := 0
	for _, count := range counts {
		axes = max(axes, int(count[0]))
	}
	sizes := make([]int64, len(own))
	for axis, size := range own {
		sizes[axis] = int64(size)
	}
	all, err := gather(ctx, via, sizes, axes)
	if err != nil {
		return nil, err
	}
	shapes := make([][]int, len(all))
	for rank, count := range counts {
		for _, size := range all[rank][:count[0]] {
			shapes[rank] = append(shapes[rank], int(size))
		}
		switch shape := shapes[rank]; {
		case shape != nil && len(shape) != axes:
			return nil, fmt.Errorf("%v: rank %d has the shape %v, but another rank has %d axes: all need the same number",
				via.call, rank, shape, axes)
		case elements(shape) != int(count[1]):
			return nil, fmt.Errorf("%v: rank %d has %d values, which do not fit its shape %v", via.call, rank, count[1], shape)
		}
	}
	return shapes, nil
}

// elements returns the values that a shape holds, or -1 if it is impossible.
func elements(shape []int) int {
	n := min(len(shape), 1)
	for _, size := range shape {
		if size < 0 || size > 0 && n > math.MaxInt/size {
			return -1
		}
		n *= size
	}
	return n
}

// place copies src to the start of every axis of dst.
func place[T any](dst []T, dstShape []int, src []T, srcShape []int) {
	if len(src) == 0 || slices.Equal(dstShape[1:], srcShape[1:]) {
		copy(dst, src)
		return
	}
	dstRow, srcRow := elements(dstShape[1:]), elements(srcShape[1:])
	for row := range srcShape[0] {
		place(dst[row*dstRow:], dstShape[1:], src[row*srcRow:][:srcRow], srcShape[1:])
	}
}

// gatherer takes host values through a device's Group.
type gatherer struct {
	group  Group
	dev    device.Device
	stream device.Stream
	call   Call
}

// gather returns every rank's values, each followed by zeros up to length.
func gather[T device.Element](ctx context.Context, via gatherer, own []T, length int) ([][]T, error) {
	ranks := via.group.Size()
	all := make([]T, ranks*length)
	copy(all, own)
	if ranks > 1 && length > 0 {
		if err := via.allGather(ctx, device.Bytes(all), device.Bytes(all[:length])); err != nil {
			return nil, err
		}
	}
	parts := make([][]T, ranks)
	for rank := range parts {
		parts[rank] = all[rank*length:][:length]
	}
	return parts, nil
}

func (g gatherer) allGather(ctx context.Context, dst, src []byte) error {
	memory, err := g.dev.Alloc(device.Uint8, len(dst)+len(src))
	if err != nil {
		return fmt.Errorf("%v: %w", g.call, err)
	}
	defer g.dev.Free(memory)
	all, own := memory.Slice(0, len(dst)), memory.Slice(len(dst), memory.Len())
	g.stream.Upload(own, src)
	if err := g.group.AllGather(ctx, g.call, g.stream, all, own); err != nil {
		return err
	}
	g.stream.Download(dst, all)
	return g.stream.Sync(ctx)
}
