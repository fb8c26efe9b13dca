// Package collective joins ranks into a job and moves data between them.
//
// Join finds the launcher, if any, and returns this process's Members. Each has a Control for small
// joint decisions on the host, and a Group for collectives on device buffers: in shared memory
// within a process, and by MPI, TCP or the device's own library between processes. A Reducer sums
// gradients in buckets while the backward pass still runs, and Merge joins arrays of unequal shapes.
//
// No wait is endless. A rank that dies, freezes, gets stuck or calls Abort fails the whole job,
// and every other rank's error names it.
package collective
