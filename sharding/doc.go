// Package sharding decides who gets which examples when.
//
// A [Plan] is a pure function of an [Index] of lengths, a [Config], a [Job] and the epoch, so every
// rank computes the same one without talking, and a position in it is a single number. The package
// does no I/O. An epoch is drawn (mix, subset), ordered, rid of repeated tags, cut into parts,
// repeated, filtered, and cut into batches, in that order.
package sharding
