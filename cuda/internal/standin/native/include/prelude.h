// CUDA's keywords and built-in functions for g++, which then compiles a kernel's source as it is.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <math.h>

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "runtime.h"

#undef __global__
#undef __device__
#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Blocks run one at a time.
#define __shared__ static

#define threadIdx standin_coordinates.thread
#define blockIdx standin_coordinates.block
#define blockDim standin_coordinates.block_size
#define gridDim standin_coordinates.grid_size

#define __syncthreads() ((void)standin_block_barrier(__COUNTER__, false))
#define __syncthreads_or(vote) standin_block_barrier(__COUNTER__, vote)
#define __shfl_xor_sync(mask, value, distance) standin::shuffle_xor(__COUNTER__, mask, value, distance)
#define __ballot_sync(mask, vote) standin::ballot(__COUNTER__, mask, vote)

using std::max;
using std::min;

inline void __threadfence() {}
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline long long __float2ll_rn(float value) { return llrintf(value); }
inline float __ll2float_rn(long long value) { return float(value); }
inline unsigned atomicInc(unsigned* counter, unsigned most) { return std::exchange(*counter, *counter >= most ? 0 : *counter + 1); }

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

namespace standin {

inline int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <class T>
T from_bits(uint64_t bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

inline const uint64_t* exchange(int site, unsigned mask, uint64_t value) {
  standin_require(mask == 0xffffffff, "the stand-in knows only warp functions of all 32 lanes");
  return standin_exchange(site, value);
}

template <class T>
T shuffle_xor(int site, unsigned mask, T value, int distance) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  const uint64_t* all = exchange(site, mask, bits);
  return from_bits<T>(all[lane() ^ distance]);
}

inline unsigned ballot(int site, unsigned mask, bool vote) {
  const uint64_t* all = exchange(site, mask, vote);
  unsigned votes = 0;
  for (int i = 0; i < 32; i++) votes |= unsigned(all[i]) << i;
  return votes;
}

// A module's only uninitialised variables are its shared ones. Under ASan their guard zones lie between them.
inline void spoil_shared_memory() {
#ifndef __SANITIZE_ADDRESS__
  memset(__bss_start, 0xff, _end - __bss_start);
#endif
}

template <auto kernel, class... A, size_t... I>
void call(const uint64_t* arguments, std::index_sequence<I...>) {
  kernel(from_bits<A>(arguments[I])...);
}

template <auto kernel, class... A>
Entry describe(void (*)(A...)) {
  return {{{sizeof(A), std::is_pointer_v<A>}...},
          [](const uint64_t* arguments) { call<kernel, A...>(arguments, std::index_sequence_for<A...>()); },
          spoil_shared_memory};
}

}  // namespace standin

#define STANDIN_ENTRY(name) \
  EXPORTED void standin_entry_##name(standin::Entry* entry) { *entry = standin::describe<name>(name); }
