// Attention over packed sequences. A block is one warp, which takes 16 rows (blockIdx.y) of one head of
// one sequence and meets the other side 16 rows at a time; scores exist for one such pair of tiles only.
// A head wider than CHUNK is split over several blocks, each of which computes the scores.
#include "reduce.cuh"
#include "tile.cuh"

constexpr int PARTS = CHUNK / TILE;
#define FOR_PARTS(part, width) UNROLLED for (int part = 0; part < PARTS; part++) if (part * TILE < width)

// Head is the sequence, head and chunk of columns that blockIdx.x names.
struct Head {
  int heads, dim, chunks, index, chunk;
  int first_query, queries, first_key, keys;
  bool causal;
  float scale;

  __device__ Head(const int* query_starts, const int* query_lengths, const int* key_starts, const int* key_lengths,
                  int heads, int dim, bool causal)
      : heads(heads), dim(dim), chunks((dim + CHUNK - 1) / CHUNK), causal(causal), scale(1.0f / sqrtf(dim)) {
    int sequence = blockIdx.x / chunks / heads;
    index = blockIdx.x / chunks % heads;
    chunk = blockIdx.x % chunks;
    first_query = query_starts[sequence];
    queries = query_lengths[sequence];
    first_key = key_starts[sequence];
    keys = key_lengths[sequence];
  }

  __device__ int width(int c) const { return min(CHUNK, dim - c * CHUNK); }
  __device__ int64 offset(int row, int stride, int c) const { return int64(row) * stride + index * dim + c * CHUNK; }
  __device__ int64 log_sum_index(int query) const { return int64(first_query + query) * heads + index; }

  __device__ int keys_seen_by(int query) const { return causal ? min(keys, query + 1 + keys - queries) : keys; }
  __device__ int first_query_seeing(int key) const { return causal ? max(0, key - (keys - queries)) : 0; }

  __device__ void fill_queries(Wide& tile, const real* matrix, int stride, int query, int c) const {
    fill(tile, matrix + offset(first_query + query, stride, c), stride, queries - query, width(c));
  }
  __device__ void fill_keys(Wide& tile, const real* matrix, int stride, int key, int c) const {
    fill(tile, matrix + offset(first_key + key, stride, c), stride, keys - key, width(c));
  }

  // write stores the lane's half of the block's chunk of a row.
  __device__ void write(real* matrix, int stride, int row, const Pack (&parts)[PARTS]) const {
    FOR_PARTS(part, width(chunk)) {
      int col = part * TILE + lane_col();
      store(matrix + offset(row, stride, chunk) + col, width(chunk) - col, parts[part]);
    }
  }
};

HELPER float from_other_half(float value) { return __shfl_xor_sync(ALL_LANES, value, 1); }

KERNEL(WARP) attention(real* y, float* log_sum, const real* q, int q_stride, const real* k, int k_stride, const real* v, int v_stride,
                       const int* query_starts, const int* query_lengths, const int* key_starts, const int* key_lengths,
                       int heads, int dim, int causal) {
  __shared__ Wide q_tile, k_tile, v_tile;
  __shared__ Square weights;
  Head head(query_starts, query_lengths, key_starts, key_lengths, heads, dim, causal);
  int query = blockIdx.y * TILE, own_query = query + lane_row();
  if (query >= head.queries) return;

  // The output and the denominator are kept relative to the largest score so far.
  Pack out[PARTS] = {};
  float top = LOWEST, denominator = 0;
  for (int key = 0; key < head.keys_seen_by(query + TILE - 1); key += TILE) {
    Pack scores = {};
    for (int c = 0; c < head.chunks; c++) {
      __syncthreads();
      if (key == 0 || head.chunks > 1) head.fill_queries(q_tile, q, q_stride, query, c);
      head.fill_keys(k_tile, k, k_stride, key, c);
      if (c == head.chunk) head.fill_keys(v_tile, v, v_stride, key, c);
      __syncthreads();
      add(scores, product(plain(q_tile), transposed(k_tile), head.width(c)));
    }

    int visible = head.keys_seen_by(own_query) - key - lane_col();
    float new_top = top, exps = 0;
    EACH(i) {
      scores.at[i] *= head.scale;
      if (i < visible) new_top = fmaxf(new_top, scores.at[i]);
    }
    new_top = fmaxf(new_top, from_other_half(new_top));
    EACH(i) {
      scores.at[i] = i < visible ? expf(scores.at[i] - new_top) : 0.0f;
      exps += scores.at[i];
    }
    float shrink = expf(top - new_top);
    top = new_top;
    denominator = denominator * shrink + (exps + from_other_half(exps));

    put(weights, scores);
    __syncthreads();
    FOR_PARTS(part, head.width(head.chunk)) {
      Pack more = product(plain(weights), plain(v_tile, part * TILE), TILE);
      EACH(i) out[part].at[i] = out[part].at[i] * shrink + more.at[i];
    }
  }

  if (own_query >= head.queries) return;
  float inverse = head.keys > 0 ? 1.0f / denominator : 0.0f;
  FOR_PARTS(part, CHUNK) EACH(i) out[part].at[i] *= inverse;
  head.write(y, heads * dim, head.first_query + own_query, out);
  if (head.chunk == 0 && lane_col() == 0) log_sum[head.log_sum_index(own_query)] = top + logf(denominator);
}

// Blocks with blockIdx.z 0 own queries and sum dq over the keys; those with 1 own keys and sum dk and dv
// over the queries. Each recomputes the weights, so that no two blocks add to one place.
KERNEL(WARP) attention_grad(real* dq, int dq_stride, real* dk, int dk_stride, real* dv, int dv_stride,
                            const real* dy, const real* y, const float* log_sum,
                            const real* q, int q_stride, const real* k, int k_stride, const real* v, int v_stride,
                            const int* query_starts, const int* query_lengths, const int* key_starts, const int* key_lengths,
                            int heads, int dim, int causal) {
  __shared__ Wide q_tile, k_tile, v_tile, dy_tile;
  __shared__ Square weights, score_grads;
  Head head(query_starts, query_lengths, key_starts, key_lengths, heads, dim, causal);
  bool owns_keys = blockIdx.z == 1;
  int own = blockIdx.y * TILE, own_length = owns_keys ? head.keys : head.queries;
  if (own >= own_length) return;

  Pack own_grad[PARTS] = {}, value_grad[PARTS] = {};
  float dy_dot_y = 0;
  int begin = owns_keys ? head.first_query_seeing(own) : 0, end = owns_keys ? head.queries : head.keys_seen_by(own + TILE - 1);
  for (int other = begin; other < end; other += TILE) {
    int query = owns_keys ? other : own, key = owns_keys ? own : other;
    bool refill = other == begin || head.chunks > 1, new_queries = owns_keys || refill, new_keys = !owns_keys || refill;
    int lane_query = query + lane_row();
    bool has_query = lane_query < head.queries;

    // The block's own chunk comes last, so that it stays in the tiles.
    Pack scores = {}, weight_grads = {};
    float half_dot = 0;
    for (int turn = 1; turn <= head.chunks; turn++) {
      int c = (head.chunk + turn) % head.chunks;
      __syncthreads();
      if (new_queries) {
        head.fill_queries(q_tile, q, q_stride, query, c);
        head.fill_queries(dy_tile, dy, heads * dim, query, c);
      }
      if (new_keys) {
        head.fill_keys(k_tile, k, k_stride, key, c);
        head.fill_keys(v_tile, v, v_stride, key, c);
      }
      __syncthreads();
      add(scores, product(plain(q_tile), transposed(k_tile), head.width(c)));
      add(weight_grads, product(plain(dy_tile), transposed(v_tile), head.width(c)));
      if (!new_queries || !has_query) continue;
      for (int col = lane_col(); col < head.width(c); col += TILE) {
        Pack output = load(y + head.offset(head.first_query + lane_query, heads * dim, c) + col, head.width(c) - col);
        Pack grad = load(plain(dy_tile).at(lane_row(), col), PACK);
        EACH(i) half_dot += output.at[i] * grad.at[i];
      }
    }
    if (new_queries) dy_dot_y = half_dot + from_other_half(half_dot);

    int visible = has_query ? head.keys_seen_by(lane_query) - key - lane_col() : 0;
    float log_denominator = has_query ? log_sum[head.log_sum_index(lane_query)] : 0.0f;
    EACH(i) {
      scores.at[i] = i < visible ? expf(scores.at[i] * head.scale - log_denominator) : 0.0f;
      weight_grads.at[i] = i < visible ? scores.at[i] * (weight_grads.at[i] - dy_dot_y) * head.scale : 0.0f;
    }
    put(weights, scores);
    put(score_grads, weight_grads);
    __syncthreads();
    FOR_PARTS(part, head.width(head.chunk)) {
      if (owns_keys) {
        add(own_grad[part], product(transposed(score_grads), plain(q_tile, part * TILE), TILE));
        add(value_grad[part], product(transposed(weights), plain(dy_tile, part * TILE), TILE));
      } else {
        add(own_grad[part], product(plain(score_grads), plain(k_tile, part * TILE), TILE));
      }
    }
  }

  int row = own + lane_row();
  if (row >= own_length) return;
  if (owns_keys) {
    head.write(dk, dk_stride, head.first_key + row, own_grad);
    head.write(dv, dv_stride, head.first_key + row, value_grad);
  } else {
    head.write(dq, dq_stride, head.first_query + row, own_grad);
  }
}
