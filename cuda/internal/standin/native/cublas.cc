// cuBLAS: GemmEx as its documentation defines it, column-major, for the documented mixes of types that sum in float32.
#include <cublas_v2.h>

#include "state.h"

using namespace standin;

struct cublasContext {
  CUcontext context;
  CUstream stream;
  bool has_workspace;
};

namespace {

struct Matrix {
  const void* first;
  cudaDataType type;
  int pitch, rows, cols;

  bool is_in(CUcontext context) const {
    size_t size = type == CUDA_R_32F ? 4 : 2;
    return uintptr_t(first) % size == 0 && covers(context->memory, uintptr_t(first), (size_t(cols - 1) * pitch + rows) * size);
  }

  float get(int row, int col) const {
    size_t i = size_t(col) * pitch + row;
    if (type == CUDA_R_16F) return float(static_cast<const __half*>(first)[i]);
    if (type == CUDA_R_16BF) return float(static_cast<const __nv_bfloat16*>(first)[i]);
    return static_cast<const float*>(first)[i];
  }

  void set(int row, int col, float value) const {
    size_t i = size_t(col) * pitch + row;
    if (type == CUDA_R_16F) ((__half*)first)[i] = __half(value);
    if (type == CUDA_R_16BF) ((__nv_bfloat16*)first)[i] = __nv_bfloat16(value);
    if (type == CUDA_R_32F) ((float*)first)[i] = value;
  }

  // widened returns op(matrix), dense and column-major.
  std::vector<float> widened(cublasOperation_t operation, bool tf32) const {
    std::vector<float> values(size_t(rows) * cols);
    for (int col = 0; col < cols; col++) {
      for (int row = 0; row < rows; row++) {
        float value = get(row, col);
        if (tf32 && value == value) value = __builtin_bit_cast(float, (__builtin_bit_cast(uint32_t, value) + 0x1000) & ~0x1fffu);
        values[operation == CUBLAS_OP_N ? size_t(col) * rows + row : size_t(row) * cols + col] = value;
      }
    }
    return values;
  }
};

__attribute__((optimize("O3"), no_sanitize("address", "alignment")))
void multiply_column(float* __restrict sums, const float* __restrict a, const float* __restrict b_column, int m, int k) {
  for (int inner = 0; inner < k; inner++) {
    for (int row = 0; row < m; row++) sums[row] += a[size_t(inner) * m + row] * b_column[inner];
  }
}

CUresult check_usable(cublasHandle_t handle) {
  IN_CONTEXT;
  MAY_BLOCK;
  REQUIRE(!handle || handle->context == context, "the cuBLAS handle is of another context");
  return CUDA_SUCCESS;
}

}  // namespace

#define WITH_HANDLE(handle) \
  Lock lock(big_lock);      \
  if (check_usable(handle)) return CUBLAS_STATUS_EXECUTION_FAILED

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  WITH_HANDLE(nullptr);
  *handle = new cublasContext{current_context()};
  current_context()->other_objects++;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  WITH_HANDLE(handle);
  handle->context->other_objects--;
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  WITH_HANDLE(handle);
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  WITH_HANDLE(handle);
  handle->has_workspace = uintptr_t(workspace) % 256 == 0 && covers(handle->context->memory, uintptr_t(workspace), bytes);
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t) {
  WITH_HANDLE(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType property, int* value) {
  *value = property == MAJOR_VERSION ? CUBLAS_VER_MAJOR : property == MINOR_VERSION ? CUBLAS_VER_MINOR : CUBLAS_VER_PATCH;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t) { return "the stand-in refuses"; }

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m, int n, int k,
                            const void* alpha_pointer, const void* a_first, cudaDataType a_type, int a_pitch, const void* b_first,
                            cudaDataType b_type, int b_pitch, const void* beta_pointer, void* c_first, cudaDataType c_type, int c_pitch,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  WITH_HANDLE(handle);
  bool a_plain = a_operation == CUBLAS_OP_N, b_plain = b_operation == CUBLAS_OP_N, tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  Matrix a{a_first, a_type, a_pitch, a_plain ? m : k, a_plain ? k : m}, b{b_first, b_type, b_pitch, b_plain ? k : n, b_plain ? n : k};
  Matrix c{c_first, c_type, c_pitch, m, n};
  if (m < 1 || n < 1 || k < 1 || a.pitch < a.rows || b.pitch < b.rows || c.pitch < c.rows) return CUBLAS_STATUS_INVALID_VALUE;
  if (a_type != b_type || (c_type != a_type && c_type != CUDA_R_32F) || algorithm != CUBLAS_GEMM_DEFAULT ||
      (tf32 ? a_type != CUDA_R_32F : compute != CUBLAS_COMPUTE_32F)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (!handle->stream || !handle->has_workspace) return CUBLAS_STATUS_NOT_INITIALIZED;
  float alpha = *static_cast<const float*>(alpha_pointer), beta = *static_cast<const float*>(beta_pointer);
  alpha *= 1 + setting("STANDIN_GEMM_ERROR_PPM", 0) * 1e-6f;
  trace(tf32 ? "queue gemm_tf32" : "queue gemm");
  enqueue(handle->stream, [=, context = handle->context] {
    if (!a.is_in(context) || !b.is_in(context) || !c.is_in(context)) {
      violate("cublasGemmEx: a matrix reaches memory that is freed or another GPU's");
      return true;
    }
    std::vector<float> left = a.widened(a_operation, tf32), right = b.widened(b_operation, tf32), sums;
    for (int col = 0; col < n; col++) {
      sums.assign(m, 0);
      multiply_column(sums.data(), left.data(), &right[size_t(col) * k], m, k);
      for (int row = 0; row < m; row++) c.set(row, col, alpha * sums[row] + (beta == 0 ? 0 : beta * c.get(row, col)));
    }
    return true;
  });
  return CUBLAS_STATUS_SUCCESS;
}
