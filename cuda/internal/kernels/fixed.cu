// Gradients in 64-bit fixed point. Scaling by a power of two is exact, so each kernel rounds once.
#include "element.cuh"

#ifdef ELEMENT_float32
constexpr float FIXED_ONE = float(1ll << 40);

#define FOR_ELEMENTS(i, n) for (int64 i = int64(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += int64(gridDim.x) * blockDim.x)

KERNEL(BLOCK) fixed_add(int64* total, float* x, int64* out_of_range, int64 n, float limit) {
  FOR_ELEMENTS(i, n) {
    float value = x[i];
    x[i] = 0;
    if (fabsf(value) < limit) {
      total[i] += __float2ll_rn(value * FIXED_ONE);
    } else {
      *out_of_range = 1;
    }
  }
}

KERNEL(BLOCK) fixed_to_float(float* x, int64* total, const int64* out_of_range, int64 n) {
  bool spoiled = *out_of_range != 0;
  FOR_ELEMENTS(i, n) {
    x[i] = spoiled ? __int_as_float(0x7fc00000) : __ll2float_rn(total[i]) * (1 / FIXED_ONE);
    total[i] = 0;
  }
}
#endif
