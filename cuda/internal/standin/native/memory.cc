// The driver: memory. New memory holds NaN, and copies touch both sides only when their turn comes.
#include <cstring>

#include "state.h"

using namespace standin;

bool standin::covers(const std::map<uintptr_t, size_t>& ranges, uintptr_t address, size_t bytes) {
  auto range = ranges.upper_bound(address);
  return range != ranges.begin() && (--range, address + bytes <= range->first + range->second);
}

static uintptr_t allocate(std::map<uintptr_t, size_t>& ranges, size_t bytes) {
  void* memory;
  if (posix_memalign(&memory, 256, bytes)) abort();
  memset(memory, 0xff, bytes);
  ranges[uintptr_t(memory)] = bytes;
  return uintptr_t(memory);
}

static size_t capacity() { return setting("STANDIN_MEMORY", 1l << 30); }

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  IN_CONTEXT;
  MAY_BLOCK;
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > capacity() - context->used) return CUDA_ERROR_OUT_OF_MEMORY;
  trace("allocate " + std::to_string(bytes));
  context->used += bytes;
  *address = allocate(context->memory, bytes);
  return CUDA_SUCCESS;
}

// The documentation does not promise that this waits for queued work, so here it does not.
CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT;
  MAY_BLOCK;
  REQUIRE(context->memory.count(address), "no allocation of this context");
  context->used -= context->memory[address];
  context->memory.erase(address);
  free(reinterpret_cast<void*>(address));
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  IN_CONTEXT;
  *total = capacity();
  *available = *total - context->used;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  IN_CONTEXT;
  MAY_BLOCK;
  trace("pin " + std::to_string(bytes));
  *memory = reinterpret_cast<void*>(allocate(context->pinned, bytes));
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  IN_CONTEXT;
  MAY_BLOCK;
  REQUIRE(context->pinned.erase(uintptr_t(memory)), "no pinned memory of this context");
  free(memory);
  return CUDA_SUCCESS;
}

using Ranges = std::map<uintptr_t, size_t> CUctx_st::*;

static CUresult copy(Ranges to_ranges, uintptr_t to, Ranges from_ranges, uintptr_t from, size_t bytes, CUstream stream) {
  ON_STREAM(stream);
  REQUIRE(to + bytes <= from || from + bytes <= to, "the ranges overlap");
  enqueue(stream, [=] {
    if (covers(context->*to_ranges, to, bytes) && covers(context->*from_ranges, from, bytes)) {
      memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
    } else {
      violate("a copy reaches memory that is freed, not pinned, or another GPU's");
    }
    return true;
  });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy(&CUctx_st::memory, to, &CUctx_st::pinned, uintptr_t(from), bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(&CUctx_st::pinned, uintptr_t(to), &CUctx_st::memory, from, bytes, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(&CUctx_st::memory, to, &CUctx_st::memory, from, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  ON_STREAM(stream);
  enqueue(stream, [=] {
    if (covers(context->memory, to, bytes)) {
      memset(reinterpret_cast<void*>(to), value, bytes);
    } else {
      violate("a memset reaches memory that is freed or another GPU's");
    }
    return true;
  });
  return CUDA_SUCCESS;
}
