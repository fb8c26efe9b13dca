// The stand-in's model of GPUs. One lock guards all of it, and work runs on the thread that forces it.
#pragma once

#include <cuda.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "include/runtime.h"

struct CUctx_st {
  int retained = 0, streams = 0;
  // Both map an address to a size.
  std::map<uintptr_t, size_t> memory, pinned;
  size_t used = 0;
  std::set<CUstream> live_streams;
  int other_objects = 0;
};

struct CUstream_st {
  CUcontext context;
  int index;
  // Work returns false while it cannot run.
  std::deque<std::function<bool()>> pending;
  uint64_t queued = 0, finished = 0;
};

namespace standin {

extern std::recursive_mutex big_lock;
using Lock = std::lock_guard<std::recursive_mutex>;

long setting(const char* name, long otherwise);
void trace(const std::string& line);

// violate reports a misuse that real libraries would let pass or answer with undefined behaviour.
// Like a fault on a GPU, it makes every later call fail.
CUresult violate(const std::string& what);
CUresult sticky_error();

CUcontext current_context();
bool covers(const std::map<uintptr_t, size_t>& ranges, uintptr_t address, size_t bytes);
void enqueue(CUstream stream, std::function<bool()> work);
// advance runs a stream's first `count` pieces of work and what they wait for, and nothing else.
bool advance(CUstream stream, uint64_t count);

void run_grid(const std::string& name, const Entry& entry, const uint64_t* arguments, uint3 grid, uint3 block);
// half_queued_collective is true while only some of this process's ranks have queued one.
bool half_queued_collective();

}  // namespace standin

#define REQUIRE(condition, what) \
  if (!(condition)) return standin::violate(std::string(__func__) + ": " + what)

#define IN_CONTEXT                                                \
  standin::Lock lock(standin::big_lock);                          \
  if (standin::sticky_error()) return standin::sticky_error();    \
  CUcontext context = standin::current_context();                 \
  REQUIRE(context && context->retained, "this thread has no context")

#define ON_STREAM(stream) \
  IN_CONTEXT;             \
  REQUIRE(context->live_streams.count(stream), "the stream is not of this thread's context")

#define MAY_BLOCK REQUIRE(!standin::half_queued_collective(), "this may deadlock, since only some ranks have queued a collective")
