package engine

import (
	"errors"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// uploader copies feeds on a stream of its own into a ring of slots, so that one batch travels
// while the one before it is computed.
type uploader struct {
	device device.Device
	stream device.Stream
	slots  [3]uploadSlot
	next   int
}

type uploadSlot struct {
	ints, floats      device.Buffer
	arrived, consumed device.Event
}

func newUploader(dev device.Device) (*uploader, error) {
	stream, err := dev.NewStream()
	if err != nil {
		return nil, err
	}
	u := &uploader{device: dev, stream: stream}
	for i := range u.slots {
		arrived, err1 := dev.NewEvent()
		consumed, err2 := dev.NewEvent()
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		u.slots[i] = uploadSlot{arrived: arrived, consumed: consumed}
	}
	return u, nil
}

// upload makes the feed available to later work on compute, which must record slot.consumed after its last use.
// It returns nil, having failed compute, if the device has no room.
func (u *uploader) upload(feed *Feed, compute device.Stream) *uploadSlot {
	slot := &u.slots[u.next]
	u.next = (u.next + 1) % len(u.slots)
	u.stream.After(slot.consumed)
	for i := range u.slots {
		// The first feed sizes every slot.
		if other := &u.slots[i]; other == slot || other.ints.IsNone() {
			u.fit(&other.ints, device.Int32, len(feed.ints), cap(feed.ints))
			u.fit(&other.floats, device.Float32, len(feed.floats), cap(feed.floats))
		}
	}
	u.copy(slot.ints, device.Bytes(feed.ints))
	u.copy(slot.floats, device.Bytes(feed.floats))
	u.stream.Record(slot.arrived)
	if err := u.stream.Err(); err != nil {
		compute.Fail(err)
		return nil
	}
	compute.After(slot.arrived)
	return slot
}

// fit makes sure that dst has n elements. If it must grow, it does so to room at least.
func (u *uploader) fit(dst *device.Buffer, dtype device.DType, n, room int) {
	if !dst.IsNone() && dst.Len() >= n {
		return
	}
	grown, err := u.device.Alloc(dtype, max(2*n+1, room))
	if err != nil {
		u.stream.Fail(err)
		return
	}
	if !dst.IsNone() {
		u.device.Free(*dst)
	}
	*dst = grown
}

func (u *uploader) copy(dst device.Buffer, src []byte) {
	if len(src) > 0 && u.stream.Err() == nil {
		u.stream.Upload(dst.Slice(0, len(src)/dst.Type().Size()), src)
	}
}

// layout views the axis's arrays in ints.
func (a packedAxis) layout(ints device.Buffer) kernel.Layout {
	lengths := a.offset + a.sequences
	sequence := lengths + a.sequences
	position := sequence + a.rows
	return kernel.Layout{
		Sequences: a.sequences, Rows: a.rows, Longest: a.longest,
		Starts: ints.Slice(a.offset, lengths), Lengths: ints.Slice(lengths, sequence),
		Sequence: ints.Slice(sequence, position), Position: ints.Slice(position, position+a.rows),
	}
}
