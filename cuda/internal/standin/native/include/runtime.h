// What the stand-in library and the modules that it runs know of each other.
#pragma once

#include <vector_types.h>

#include <cstdint>
#include <vector>

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace standin {

struct Parameter {
  int size;
  bool is_pointer;
};

// Entry is a kernel compiled for the host; a module exports one as standin_entry_NAME.
struct Entry {
  std::vector<Parameter> parameters;
  void (*run_thread)(const uint64_t* arguments);
  void (*spoil_shared_memory)();
};

struct Coordinates {
  uint3 thread, block, block_size, grid_size;
};

}  // namespace standin

// These describe and stop the thread that is running. `site` tells barriers apart.
EXPORTED standin::Coordinates standin_coordinates;
EXPORTED bool standin_block_barrier(int site, bool vote);
// standin_exchange returns the values of all 32 lanes.
EXPORTED const uint64_t* standin_exchange(int site, uint64_t value);
EXPORTED void standin_require(bool condition, const char* violation);
