// The driver: streams and events. Work runs as late as CUDA allows, when the host insists on its result,
// so a missing wait shows as stale data. STANDIN_EAGER names one stream of each context, by order of
// creation, that runs as early as CUDA allows, which shows what it overwrites too soon.
#include <unistd.h>

#include <chrono>
#include <memory>

#include "state.h"

using namespace standin;
using Time = std::chrono::steady_clock::time_point;

struct CUevent_st {
  CUcontext context;
  bool timed;
  CUstream stream = nullptr;
  uint64_t position = 0;
  int queries = 0;
  std::shared_ptr<Time> time;
};

// A few looks at an event are no wait.
constexpr int QUERIES_THAT_INSIST = 12;

bool standin::advance(CUstream stream, uint64_t count) {
  while (stream->finished < count && !sticky_error()) {
    if (!stream->pending.front()()) return false;
    stream->pending.pop_front();
    stream->finished++;
  }
  return true;
}

void standin::enqueue(CUstream stream, std::function<bool()> work) {
  static const long eager = setting("STANDIN_EAGER", 0);
  stream->pending.push_back(std::move(work));
  stream->queued++;
  if (stream->index == eager) advance(stream, stream->queued);
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, "the stand-in has no default stream to wait for");
  *stream = new CUstream_st{context, ++context->streams};
  context->live_streams.insert(*stream);
  return CUDA_SUCCESS;
}

// The stream's memory stays, since events may still name it.
CUresult cuStreamDestroy(CUstream stream) {
  ON_STREAM(stream);
  REQUIRE(stream->pending.empty(), "the stream still has work");
  context->live_streams.erase(stream);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  IN_CONTEXT;
  *event = new CUevent_st{context, !(flags & CU_EVENT_DISABLE_TIMING)};
  context->other_objects++;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  IN_CONTEXT;
  context->other_objects--;
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ON_STREAM(stream);
  REQUIRE(event->context == context, "the event is of another context");
  *event = {context, event->timed, stream, stream->queued + 1, 0, std::make_shared<Time>()};
  enqueue(stream, [time = event->time] {
    *time = std::chrono::steady_clock::now();
    return true;
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  ON_STREAM(stream);
  if (event->stream) enqueue(stream, [other = event->stream, position = event->position] { return advance(other, position); });
  return CUDA_SUCCESS;
}

static bool has_happened(CUevent event) { return !event->stream || event->stream->finished >= event->position; }

CUresult cuEventQuery(CUevent event) {
  IN_CONTEXT;
  REQUIRE(event->context == context, "the event is of another context");
  if (!has_happened(event) && ++event->queries >= QUERIES_THAT_INSIST) advance(event->stream, event->position);
  if (sticky_error()) return sticky_error();
  return has_happened(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

// Only the older name, as in drivers before 12.8, so that the fallback to it is exercised.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  IN_CONTEXT;
  if (!start->timed || !end->timed || !start->stream || !end->stream) return CUDA_ERROR_INVALID_HANDLE;
  if (!has_happened(start) || !has_happened(end)) return CUDA_ERROR_NOT_READY;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  std::map<CUstream, uint64_t> goals;
  {
    IN_CONTEXT;
    MAY_BLOCK;
    trace("synchronize");
    for (CUstream stream : context->live_streams) goals[stream] = stream->queued;
  }
  for (;; usleep(200)) {
    Lock lock(big_lock);
    bool all = true;
    for (auto [stream, count] : goals) all &= advance(stream, count);
    if (all) return sticky_error();
  }
}
