// Package blocks serves examples from data that can only be decoded a block at a time.
//
// A Cache decodes blocks ahead of the announced order, on all cores, and keeps them whole while the
// Budget allows. Beyond that it thins each block down to the examples that are wanted soon. A shuffled
// epoch over k times the budget therefore decodes a block about 3k times, not once an example.
package blocks
