// Lookups in a table, and their gradient.
#include "reduce.cuh"

KERNEL(BLOCK) embed(real* y, const float* table, const int* ids, int rows, int cols, float scale) {
  Place place = own_place(cols);
  if (place.row >= rows) return;
  Pack value = load(table + int64(ids[place.row]) * cols + place.col, place.count);
  EACH(i) value.at[i] *= scale;
  store(y + place.row * cols + place.col, place.count, value);
}

KERNEL(BLOCK) add_positions(real* y, const real* x, const float* table, const int* position, int rows, int cols) {
  Place place = own_place(cols);
  if (place.row >= rows) return;
  Pack value = load(x + place.row * cols + place.col, place.count);
  add(value, load(table + int64(position[place.row]) * cols + place.col, place.count));
  store(y + place.row * cols + place.col, place.count, value);
}

// A block owns one class and searches the ids for it: unlike atomic additions, that fixes the order.
KERNEL(BLOCK) embed_grad(float* dtable, const real* dy, const int* ids, int rows, int cols, float scale) {
  static_assert(WARP * PACK == BLOCK, "a warp's packs span as many columns as the block has threads");
  __shared__ float of_warp[BLOCK / WARP][BLOCK];
  int id = blockIdx.x, lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;

  // Most classes of a large vocabulary are absent from a batch.
  bool present = false;
  for (int row = threadIdx.x; row < rows; row += BLOCK) present |= ids[row] == id;
  if (!__syncthreads_or(present)) return;

  for (int first_col = 0; first_col < cols; first_col += BLOCK) {
    int col = first_col + lane * PACK;
    Pack sums = {};
    for (int first_row = warp * WARP; first_row < rows; first_row += BLOCK) {
      unsigned matches = __ballot_sync(ALL_LANES, first_row + lane < rows && ids[first_row + lane] == id);
      for (; matches != 0 && col < cols; matches &= matches - 1) {
        add(sums, load(dy + int64(first_row + __ffs(matches) - 1) * cols + col, cols - col));
      }
    }
    __syncthreads();
    EACH(i) of_warp[warp][lane * PACK + i] = sums.at[i];
    __syncthreads();
    float sum = 0;
    UNROLLED for (int w = 0; w < BLOCK / WARP; w++) sum += of_warp[w][threadIdx.x];
    if (first_col + int(threadIdx.x) < cols) dtable[int64(id) * cols + first_col + threadIdx.x] += sum * scale;
  }
}
