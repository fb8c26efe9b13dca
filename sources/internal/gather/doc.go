// Package gather holds what sources share in filling a batch: finding fields, checking ids,
// and copying rows out of other batches.
package gather
