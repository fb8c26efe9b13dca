// Package pipe carries examples from a [Source] to padded batches.
//
// A [Dataset] joins a source, a list of [Stage]s and a [sharding.Config]. Each of its epochs yields
// one rank's [Share] of every step, read ahead by several workers into reused memory. Which batches
// there are depends only on the data, the settings, the seed and the epoch.
//
// A [Stream] is a lazy, typed sequence with errors as values. [Map], [ParallelMap], [Filter],
// [Batched], [Pad] and [Prefetch] compose streams, and package gostreams joins them to go-streams.
package pipe
