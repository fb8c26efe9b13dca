// shift moves 64 values one place up, keeping the first. A `bug` other than 0 plants one.
enum { NONE, OUT_OF_BOUNDS, SHARED_OVERFLOW, MISALIGNED, DIVERGENT_BARRIER, DIVERGENT_SHUFFLE, MISSING_BARRIER };

extern "C" __global__ void shift(float* values, int bug) {
  __shared__ float staged[64];
  int i = threadIdx.x;
  if (bug == MISALIGNED && i == 0) values[0] = reinterpret_cast<float4*>(values + 1)->x;
  staged[i + (bug == SHARED_OVERFLOW)] = values[i];
  if (bug == DIVERGENT_SHUFFLE && i % 2 == 0) values[i] = __shfl_xor_sync(0xffffffff, values[i], 1);
  if (bug != MISSING_BARRIER && (bug != DIVERGENT_BARRIER || i < 32)) __syncthreads();
  values[i + (bug == OUT_OF_BOUNDS)] = staged[max(i - 1, 0)];
}
