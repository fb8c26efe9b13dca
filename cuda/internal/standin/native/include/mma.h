// The 16 x 16 x 16 part of CUDA's warp matrix functions, with the documented rules on alignment.
// Lanes do not wait for each other here, and each holds part of a column, so a kernel that
// lacks a barrier or assumes a layout goes wrong.
#pragma once

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static_assert(M == 16 && N == 16 && K == 16);
  // Eight rows of a, one column of b, or eight elements of a column of the result.
  float values[std::is_same_v<Use, matrix_a> ? 8 * 16 : std::is_same_v<Use, matrix_b> ? 16 : 8];
};

using Sum = fragment<accumulator, 16, 16, 16, float>;

inline int own_first_row() { return standin::lane() / 16 * 8; }
inline int own_col() { return standin::lane() % 16; }

template <class T>
void check_placement(const T* first, unsigned pitch) {
  standin_require(reinterpret_cast<uintptr_t>(first) % 32 == 0 && pitch * sizeof(T) % 16 == 0,
                  "a warp matrix must start at a multiple of 32 bytes, with a pitch that is a multiple of 16");
}

inline void fill_fragment(Sum& sum, float value) { std::fill_n(sum.values, 8, value); }

template <class Use, class T, class Layout>
void load_matrix_sync(fragment<Use, 16, 16, 16, T, Layout>& to, const T* first, unsigned pitch) {
  check_placement(first, pitch);
  auto at = [&](int row, int col) { return float(first[std::is_same_v<Layout, row_major> ? row * pitch + col : col * pitch + row]); };
  for (int i = 0; i < int(std::size(to.values)); i++) {
    to.values[i] = std::is_same_v<Use, matrix_a> ? at(own_first_row() + i / 16, i % 16) : at(i, own_col());
  }
}

template <class A, class B>
void mma_sync(Sum& result, const A& a, const B& b, const Sum& addend) {
  for (int row = 0; row < 8; row++) {
    float sum = addend.values[row];
    for (int k = 0; k < 16; k++) sum += a.values[row * 16 + k] * b.values[k];
    result.values[row] = sum;
  }
}

inline void store_matrix_sync(float* first, const Sum& sum, unsigned pitch, layout_t layout) {
  check_placement(first, pitch);
  for (int i = 0; i < 8; i++) {
    int row = own_first_row() + i;
    first[layout == mem_row_major ? row * pitch + own_col() : own_col() * pitch + row] = sum.values[i];
  }
}

}  // namespace nvcuda::wmma
