// The element type of this module, and moving elements eight at a time.
// Every kernel file is compiled once for each type; all arithmetic is float32.
#pragma once

#if defined(ELEMENT_bfloat16)
#include <cuda_bf16.h>
using real = __nv_bfloat16;
#elif defined(ELEMENT_float16)
#include <cuda_fp16.h>
using real = __half;
#else
using real = float;
#endif

using int64 = long long;
using uint64 = unsigned long long;

#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define HELPER static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define EACH(i) UNROLLED for (int i = 0; i < PACK; i++)

// The launches in package cuda assume the same three numbers.
constexpr int WARP = 32;
constexpr int BLOCK = 256;
constexpr int PACK = 8;

constexpr float LOWEST = -3.402823466e38f;

struct Pack {
  float at[PACK];
};

HELPER bool is_aligned(const void* address) { return reinterpret_cast<uint64>(address) % sizeof(uint4) == 0; }

// load reads min(count, PACK) elements and pads them with zeros. Whole, aligned packs move 16 bytes at a time.
template <class T>
HELPER Pack load(const T* from, int count) {
  Pack pack;
  if (count >= PACK && is_aligned(from)) {
    constexpr int WORDS = PACK * sizeof(T) / sizeof(uint4);
    uint4 words[WORDS];
    UNROLLED for (int w = 0; w < WORDS; w++) words[w] = reinterpret_cast<const uint4*>(from)[w];
    EACH(i) pack.at[i] = float(reinterpret_cast<const T*>(words)[i]);
  } else {
    EACH(i) pack.at[i] = i < count ? float(from[i]) : 0.0f;
  }
  return pack;
}

// store writes min(count, PACK) elements, rounded to the nearest even.
template <class T>
HELPER void store(T* to, int count, const Pack& pack) {
  if (count >= PACK && is_aligned(to)) {
    constexpr int WORDS = PACK * sizeof(T) / sizeof(uint4);
    uint4 words[WORDS];
    EACH(i) reinterpret_cast<T*>(words)[i] = T(pack.at[i]);
    UNROLLED for (int w = 0; w < WORDS; w++) reinterpret_cast<uint4*>(to)[w] = words[w];
  } else {
    EACH(i) if (i < count) to[i] = T(pack.at[i]);
  }
}

HELPER void add(Pack& total, const Pack& more) { EACH(i) total.at[i] += more.at[i]; }

template <class T>
HELPER void store_or_add(T* to, int count, Pack pack, bool accumulate) {
  if (accumulate) add(pack, load(to, count));
  store(to, count, pack);
}

// Place is a pack of a matrix; count is the number of columns from col to the row's end.
struct Place {
  int64 row;
  int col, count;
};

// own_place serves kernels with one thread for each pack. The last threads get rows past the end.
HELPER Place own_place(int cols) {
  unsigned packs = (cols + PACK - 1) / PACK, index = blockIdx.x * blockDim.x + threadIdx.x;
  int col = index % packs * PACK;
  return {index / packs, col, cols - col};
}

// FOR_PACKS spreads the packs of n elements over a grid of any size.
#define FOR_PACKS(first, n) \
  for (int64 first = (int64(blockIdx.x) * blockDim.x + threadIdx.x) * PACK; first < n; first += int64(gridDim.x) * blockDim.x * PACK)

HELPER int count_from(int64 first, int64 n) { return n - first < PACK ? int(n - first) : PACK; }
