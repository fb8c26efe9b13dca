// The driver: modules and launches. PTX is not executed: its hash names a shared library in
// STANDIN_MODULES that g++ has made from the same source.
#include <dlfcn.h>

#include <cstring>

#include "state.h"

using namespace standin;

struct CUmod_st {
  void* library;
  std::string ptx;
};

struct CUfunc_st {
  CUcontext context;
  std::string name;
  Entry entry;
  unsigned most_threads;
};

// This is FNV-1a, from where the text no longer depends on the version that it claims.
static std::string hash_of(const char* ptx) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char* c = strstr(ptx, ".target"); c && *c; c++) hash = (hash ^ uint8_t(*c)) * 0x100000001b3;
  return std::to_string(hash);
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  IN_CONTEXT;
  MAY_BLOCK;
  const char* ptx = static_cast<const char*>(image);
  int major, minor, driver;
  if (const char* version = strstr(ptx, ".version"); !version || sscanf(version, ".version %d.%d", &major, &minor) != 2) return CUDA_ERROR_INVALID_PTX;
  // PTX 8.0 came with CUDA 12.0, and 8.8 with 12.9.
  cuDriverGetVersion(&driver);
  if ((major + 4) * 1000 + minor * 10 > driver) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  const char* folder = getenv("STANDIN_MODULES");
  REQUIRE(folder, "STANDIN_MODULES is not set");
  void* library = dlopen((std::string(folder) + "/" + hash_of(ptx) + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library, dlerror());
  *module = new CUmod_st{library, ptx};
  context->other_objects++;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  CUresult result = cuModuleLoadData(module, image);
  std::map<CUjit_option, void*> given;
  for (unsigned i = 0; i < count; i++) given[options[i]] = values[i];
  if (result == CUDA_ERROR_INVALID_PTX) {
    snprintf(static_cast<char*>(given[CU_JIT_ERROR_LOG_BUFFER]), size_t(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]), "no .version\n");
  }
  return result;
}

CUresult cuModuleUnload(CUmodule module) {
  IN_CONTEXT;
  context->other_objects--;
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  IN_CONTEXT;
  MAY_BLOCK;
  auto describe = reinterpret_cast<void (*)(Entry*)>(dlsym(module->library, (std::string("standin_entry_") + name).c_str()));
  if (!describe) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{context, name, {}, 1024};
  describe(&(*function)->entry);
  size_t start = module->ptx.find(std::string(".entry ") + name + "("), bound = module->ptx.find(".maxntid", start);
  if (bound < module->ptx.find('{', start)) (*function)->most_threads = atoi(module->ptx.c_str() + bound + strlen(".maxntid"));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared_bytes, CUstream stream, void** pointers, void** extra) {
  ON_STREAM(stream);
  REQUIRE(function->context == context, "the function is of another context");
  REQUIRE(shared_bytes == 0 && !extra, "the stand-in has no dynamic shared memory or packed arguments");
  unsigned threads = block_x * block_y * block_z;
  if (!grid_x || !grid_y || !grid_z || grid_y > 65535 || grid_z > 65535 || !threads || threads > function->most_threads) return CUDA_ERROR_INVALID_VALUE;
  std::vector<uint64_t> arguments(function->entry.parameters.size());
  for (size_t i = 0; i < arguments.size(); i++) memcpy(&arguments[i], pointers[i], function->entry.parameters[i].size);
  trace("queue " + function->name);
  enqueue(stream, [=] {
    for (size_t i = 0; i < arguments.size(); i++) {
      if (function->entry.parameters[i].is_pointer && arguments[i] && !covers(context->memory, arguments[i], 0)) {
        violate(function->name + ": argument " + std::to_string(i + 1) + " points to memory that is freed or another GPU's");
        return true;
      }
    }
    trace("run " + function->name);
    run_grid(function->name, function->entry, arguments.data(), {grid_x, grid_y, grid_z}, {block_x, block_y, block_z});
    return true;
  });
  return CUDA_SUCCESS;
}
