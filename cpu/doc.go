// Package cpu is the device that computes on the host's processor. Importing it registers the
// driver "cpu". It has every kernel of package kernel for float32, and Convert for all float types.
//
// # Kernel sets
//
// A device takes the fastest set that the processor has. The variable GOPIPE_CPU forces one; a
// name that is unknown, or that this processor or build cannot run, is an error. A set whose
// loops disagree with plain Go when the device opens gives way to the next, with a warning.
//
//	amx         avx512 with Intel's matrix unit for bfloat16 products; on Linux only
//	avx512bf16  avx512 with VDPBF16PS for bfloat16 products, which is faster only on AMD's processors
//	avx512      avx2 with AVX-512 F, DQ and VL, and BMI2
//	avx2        amd64 with AVX2, FMA and BMI1
//	plain       Go: every other processor, and builds with the tag noasm. Many times slower.
//
// Results are the same bits at any number of threads. Between sets they differ by rounding, so
// hosts that must agree bit for bit need the same GOPIPE_CPU. Dropout masks, conversions and
// fixed-point sums are the same in all sets. The vector sets approximate exp, tanh and the sigmoid
// to a few units in the last place, and GELU to 3e-7 * (1 + |result|).
//
// The kernel for two layers around a ReLU skips the products with that ReLU's zeros. A NaN in the other
// operand then counts only where it meets no zero.
//
// With Options.BFloat16Products, the factors of layers' matrix products are rounded while they are
// packed. The products then use the set's bfloat16 instructions if those pass a check, and else float32.
// A device on the matrix unit has no kernel that skips zeros. Opening one enlarges the frames of signals
// in the whole process by 8 KB, and Linux then refuses any signal stack that is too small for them.
//
// # Streams and threads
//
// Work runs before the call that queues it returns, and an event holds the time at which it was
// recorded. The caller is one of the device's threads. The others poll for 200 µs after a kernel,
// then sleep; they do not poll if the ranks have more threads than their process or host has cores.
// A rank that waits for the gradients of others in its process lends them its threads.
// Streams share the threads: a kernel that finds them busy runs on its caller alone.
//
// A kernel checks its buffers' types and lengths, its ids and its layouts first, and fails the
// stream if one is wrong.
//
// # Limits
//
//   - Threads share attention by sequence and head, so one long sequence uses at most a thread a head.
//   - In causal attention, a NaN at a later position may reach earlier ones of the same sequence and head.
//   - PeakMemory leaves out scratch memory. For each thread of a stream that is about 1 MB, and
//     it grows linearly with the keys of the longest sequence and the columns of the widest matrix.
//   - On Linux, buffers of 32 KB or more lie outside Go's heap, in huge pages where the system grants
//     them. Only Free and Close release them, and the race detector does not see them.
//   - Alloc refuses what exceeds the host's memory and swap, but does not know a container's limit.
package cpu
