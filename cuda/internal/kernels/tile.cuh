// Tiles of 16 rows in shared memory and their products, for blocks of one warp. Products of 16-bit
// types run on tensor cores. A lane holds half a row of a 16 x 16 result.
#pragma once

#include "element.cuh"
#ifndef ELEMENT_float32
#include <mma.h>
#endif

constexpr int TILE = 16;
constexpr int CHUNK = 64;
constexpr int PER_WORD = sizeof(uint4) / sizeof(real);

// A spare word in each row spreads the rows over the memory banks. Tensor cores need the 32-byte alignment.
template <int COLS>
struct alignas(32) Tile {
  static constexpr int PITCH = COLS + PER_WORD;
  real at[TILE * PITCH];
};
using Wide = Tile<CHUNK>;
using Square = Tile<TILE>;

HELPER int lane_row() { return threadIdx.x / 2; }
HELPER int lane_col() { return threadIdx.x % 2 * PACK; }

// fill copies up to TILE rows and CHUNK columns of a matrix, and pads them with zeros.
HELPER void fill(Wide& tile, const real* from, int stride, int rows, int cols) {
  if (is_aligned(from) && stride % PER_WORD == 0 && cols % PER_WORD == 0) {
    constexpr int ROW_WORDS = CHUNK / PER_WORD, ROWS_AT_ONCE = WARP / ROW_WORDS, TURNS = TILE / ROWS_AT_ONCE;
    int first_row = threadIdx.x / ROW_WORDS, col = threadIdx.x % ROW_WORDS * PER_WORD;
    // All loads are under way before the first store waits for one.
    uint4 words[TURNS] = {};
    UNROLLED for (int turn = 0; turn < TURNS; turn++) {
      int row = first_row + turn * ROWS_AT_ONCE;
      if (row < rows && col < cols) words[turn] = *reinterpret_cast<const uint4*>(from + int64(row) * stride + col);
    }
    UNROLLED for (int turn = 0; turn < TURNS; turn++) {
      *reinterpret_cast<uint4*>(tile.at + (first_row + turn * ROWS_AT_ONCE) * Wide::PITCH + col) = words[turn];
    }
    return;
  }
  _Pragma("unroll 1") for (int i = threadIdx.x; i < TILE * CHUNK; i += WARP) {
    int row = i / CHUNK, col = i % CHUNK;
    tile.at[row * Wide::PITCH + col] = row < rows && col < cols ? from[int64(row) * stride + col] : real(0.0f);
  }
}

HELPER void put(Square& tile, const Pack& own) { store(tile.at + lane_row() * Square::PITCH + lane_col(), PACK, own); }

// Operand is a matrix in a tile, perhaps read transposed.
template <int PITCH, bool TRANSPOSED>
struct Operand {
  const real* first;
  __device__ const real* at(int row, int col) const { return first + (TRANSPOSED ? col * PITCH + row : row * PITCH + col); }
};

template <int COLS>
HELPER Operand<Tile<COLS>::PITCH, false> plain(const Tile<COLS>& tile, int first_col = 0) { return {tile.at + first_col}; }

template <int COLS>
HELPER Operand<Tile<COLS>::PITCH, true> transposed(const Tile<COLS>& tile) { return {tile.at}; }

#ifdef ELEMENT_float32
// product returns the lane's part of a b, where a is 16 x depth and b is depth x 16.
template <class A, class B>
HELPER Pack product(A a, B b, int depth) {
  Pack result = {};
  _Pragma("unroll 1") for (int first = 0; first < depth; first += 4) {
    UNROLLED for (int k = 0; k < 4; k++) {
      EACH(i) result.at[i] += *a.at(lane_row(), first + k) * *b.at(first + k, lane_col() + i);
    }
  }
  return result;
}
#else
namespace wmma = nvcuda::wmma;

template <bool TRANSPOSED> struct Order { using type = wmma::row_major; };
template <> struct Order<true> { using type = wmma::col_major; };

// Which lane holds what of a fragment is unspecified, so results pass through shared memory.
HELPER Pack own_part(const wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float>& sum) {
  constexpr int PITCH = TILE + 4;
  struct alignas(32) Result { float at[TILE * PITCH]; };
  __shared__ Result result;
  __syncthreads();
  wmma::store_matrix_sync(result.at, sum, PITCH, wmma::mem_row_major);
  __syncthreads();
  return load(result.at + lane_row() * PITCH + lane_col(), PACK);
}

template <int A_PITCH, bool A_TRANSPOSED, int B_PITCH, bool B_TRANSPOSED>
HELPER Pack product(Operand<A_PITCH, A_TRANSPOSED> a, Operand<B_PITCH, B_TRANSPOSED> b, int depth) {
  wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float> sum;
  wmma::fill_fragment(sum, 0.0f);
  _Pragma("unroll 1") for (int k = 0; k < depth; k += TILE) {
    wmma::fragment<wmma::matrix_a, TILE, TILE, TILE, real, typename Order<A_TRANSPOSED>::type> left;
    wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, real, typename Order<B_TRANSPOSED>::type> right;
    wmma::load_matrix_sync(left, a.at(0, k), A_PITCH);
    wmma::load_matrix_sync(right, b.at(k, 0), B_PITCH);
    wmma::mma_sync(sum, left, right, sum);
  }
  return own_part(sum);
}
#endif
