package kernel

import "github.com/gopipe/gopipe/device"

// Layout says which packed rows belong to which sequence.
type Layout struct {
	Sequences int
	Rows      int
	// Longest is the largest of Lengths.
	Longest int
	// Starts and Lengths give each sequence's first row and number of rows. Sequences adjoin in
	// order and cover all rows, except in the keys of an Attention while decoding.
	Starts, Lengths device.Buffer
	// Sequence and Position give, for each row, its sequence's index in the batch and its place
	// in that sequence. The keys of an Attention may lack them.
	Sequence, Position device.Buffer
}

// Strided is a matrix whose rows begin Stride elements apart, such as some columns of a wider one.
type Strided struct {
	Data   device.Buffer
	Stride int
}
