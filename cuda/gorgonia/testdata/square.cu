// square.ptx is what NVRTC 12.9 makes of this for compute_80.
extern "C" __global__ void square(float* x) { x[threadIdx.x] *= x[threadIdx.x]; }
