// The driver: start-up, GPUs and contexts.
#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "state.h"

namespace standin {

std::recursive_mutex big_lock;
static CUresult first_error = CUDA_SUCCESS;
static thread_local std::vector<CUcontext> context_stack;
static std::vector<int> visible;
static CUctx_st contexts[16];

long setting(const char* name, long otherwise) {
  const char* value = getenv(name);
  return value && *value ? atol(value) : otherwise;
}

void trace(const std::string& line) {
  static const char* path = getenv("STANDIN_TRACE");
  static int file = path && *path ? open(path, O_WRONLY | O_APPEND | O_CREAT, 0644) : -1;
  if (file >= 0) dprintf(file, "%s\n", line.c_str());
}

CUresult violate(const std::string& what) {
  if (!first_error) fprintf(stderr, "stand-in: %s\n", what.c_str());
  return first_error = CUDA_ERROR_LAUNCH_FAILED;
}

CUresult sticky_error() { return first_error; }

CUcontext current_context() { return context_stack.empty() ? nullptr : context_stack.back(); }

}  // namespace standin

using namespace standin;

#define ON_DEVICE(device) \
  Lock lock(big_lock);    \
  REQUIRE(device >= 0 && device < int(visible.size()), "no such device, or no cuInit")

CUresult cuInit(unsigned) {
  Lock lock(big_lock);
  visible.clear();
  int count = setting("STANDIN_GPUS", 1);
  if (const char* list = getenv("CUDA_VISIBLE_DEVICES")) {
    std::istringstream words(list);
    for (int gpu; words >> gpu && gpu >= 0 && gpu < count; words.ignore()) visible.push_back(gpu);
  } else {
    for (int gpu = 0; gpu < count; gpu++) visible.push_back(gpu);
  }
  return visible.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("STANDIN_DRIVER", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the stand-in refuses";
  return CUDA_SUCCESS;
}

// NVRTC 13 calls this in any libcuda that it finds.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDeviceGetCount(int* count) {
  *count = visible.size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ON_DEVICE(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  ON_DEVICE(device);
  snprintf(name, length, setting("STANDIN_NUMBERED_NAMES", 0) ? "stand-in %d" : "stand-in", visible[device]);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  ON_DEVICE(device);
  memset(uuid, 0xa5, sizeof *uuid);
  uuid->bytes[15] = visible[device];
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  ON_DEVICE(device);
  int capability = setting("STANDIN_CAPABILITY", 80);
  REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, "unknown attribute");
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? capability / 10 : capability % 10;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  ON_DEVICE(device);
  *bytes = setting("STANDIN_MEMORY", 1l << 30);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ON_DEVICE(device);
  *context = &contexts[device];
  contexts[device].retained++;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ON_DEVICE(device);
  CUctx_st& context = contexts[device];
  REQUIRE(context.retained > 0, "released too often");
  if (--context.retained > 0 || first_error) return CUDA_SUCCESS;
  REQUIRE(context.memory.empty() && context.pinned.empty() && context.live_streams.empty() && context.other_objects == 0,
          "memory, a stream, an event, a module or a handle has leaked");
  context.streams = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context_stack.empty()) {
    Lock lock(big_lock);
    return violate("cuCtxPopCurrent: this thread has no context");
  }
  *context = context_stack.back();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_context();
  return CUDA_SUCCESS;
}
