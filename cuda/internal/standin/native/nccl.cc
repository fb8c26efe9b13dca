// NCCL, for ranks in one process or several: they exchange files in the folder that the id names.
// Only non-blocking communicators exist, and every call first answers that it is in progress.
#include <nccl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "state.h"

using namespace standin;

// A communicator's memory stays, since queued work may still name it.
struct ncclComm {
  std::string folder;
  int rank, size;
  CUcontext context;
  std::thread::id owner = std::this_thread::get_id();
  // unfinished is what remains of the last call; it returns true when that is done.
  std::function<bool()> unfinished;
  uint64_t queued = 0;
  // open maps the number of a collective that has not ended to its place in a stream.
  std::map<uint64_t, std::pair<CUstream, uint64_t>> open;
  bool finalized = false, released = false;

  std::string file(uint64_t number, int of_rank) const { return folder + "/" + std::to_string(number) + "." + std::to_string(of_rank); }

  int arrivals(uint64_t number) const {
    int count = 0;
    for (int other = 0; other < size; other++) count += access(file(number, other).c_str(), F_OK) == 0;
    return count;
  }

  void publish(uint64_t number, const void* bytes, size_t count) const {
    std::string path = file(number, rank);
    if (access(path.c_str(), F_OK) == 0) return;
    std::ofstream(path + ".new", std::ios::binary).write(static_cast<const char*>(bytes), count);
    rename((path + ".new").c_str(), path.c_str());
  }
};

static std::set<ncclComm_t> communicators;

bool standin::half_queued_collective() {
  for (ncclComm_t one : communicators) {
    if (access((one->folder + "/aborted").c_str(), F_OK) == 0) continue;
    for (ncclComm_t other : communicators) {
      if (one->folder == other->folder && one->queued != other->queued) return true;
    }
  }
  return false;
}

// A GPU works without its host's asking, so a collective that a peer waits for has to run.
static void serve_peers(ncclComm_t comm) {
  for (;; usleep(300)) {
    Lock lock(big_lock);
    if (comm->released) return;
    if (comm->open.empty() || comm->arrivals(comm->open.begin()->first) == 0) continue;
    auto [stream, position] = comm->open.begin()->second;
    advance(stream, position);
  }
}

static ncclResult_t misuse(const std::string& what) {
  violate("NCCL: " + what);
  return ncclInvalidUsage;
}

#define WITH_COMM(comm)                                                                                \
  Lock lock(big_lock);                                                                                 \
  if (comm->released) return misuse("the communicator is used after its release");                     \
  if (comm->owner != std::this_thread::get_id()) return misuse("the communicator is used from a second thread")

#define WITH_IDLE_COMM(comm) \
  WITH_COMM(comm);           \
  if (comm->unfinished) return misuse("a call is made while the last is in progress")

ncclResult_t ncclGetVersion(int* version) {
  *version = setting("STANDIN_NCCL", NCCL_VERSION_CODE);
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) { return result == ncclRemoteError ? "remote process exited or there was a network error" : "invalid usage"; }

const char* ncclGetLastError(ncclComm_t) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  // The last byte shows that the whole id arrives.
  *id = {};
  id->internal[NCCL_UNIQUE_ID_BYTES - 1] = '!';
  snprintf(id->internal, NCCL_UNIQUE_ID_BYTES - 1, "%s/nccl-XXXXXX", std::filesystem::temp_directory_path().c_str());
  return mkdtemp(id->internal) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* result, int size, ncclUniqueId id, int rank, ncclConfig_t* given) {
  Lock lock(big_lock);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER, unset = config;
  memcpy(&config, given, std::min(given->size, sizeof config));
  if (config.magic != unset.magic || config.blocking != 0) return misuse("the configuration is not that of a non-blocking communicator");
  size_t options = offsetof(ncclConfig_t, cgaClusterSize), end = offsetof(ncclConfig_t, commName);
  if (memcmp((char*)&config + options, (char*)&unset + options, end - options)) return misuse("an option is not left unset");
  if (id.internal[NCCL_UNIQUE_ID_BYTES - 1] != '!' || rank < 0 || rank >= size) return misuse("the id or the rank is wrong");
  if (!current_context()) return misuse("this thread has no context");
  ncclComm_t comm = *result = new ncclComm{id.internal, rank, size, current_context()};
  comm->publish(0, "", 0);
  comm->unfinished = [comm] { return comm->arrivals(0) == comm->size; };
  communicators.insert(comm);
  std::thread(serve_peers, comm).detach();
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* status) {
  WITH_COMM(comm);
  if (comm->unfinished && comm->unfinished()) comm->unfinished = nullptr;
  *status = comm->unfinished ? ncclInProgress : ncclSuccess;
  if (long limit = setting("STANDIN_NETWORK_FAILS_AT", 0); limit && comm->rank == 1 && long(comm->queued) >= limit) {
    trace("network failure");
    *status = ncclRemoteError;
  }
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  WITH_IDLE_COMM(comm);
  if (!comm->open.empty()) return misuse("finalizing would block behind a collective");
  comm->unfinished = [comm] { return comm->finalized = true; };
  return ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  WITH_IDLE_COMM(comm);
  if (!comm->finalized) return misuse("the communicator is destroyed before it is finalized");
  comm->released = true;
  communicators.erase(comm);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  WITH_COMM(comm);
  trace("abort");
  std::ofstream(comm->folder + "/aborted");
  comm->released = true;
  communicators.erase(comm);
  return ncclSuccess;
}

using Parts = std::vector<std::string>;

static size_t size_of(ncclDataType_t type) {
  return type == ncclUint8 ? 1 : type == ncclFloat16 || type == ncclBfloat16 ? 2 : type == ncclInt64 ? 8 : 4;
}

static bool run_collective(ncclComm_t comm, uint64_t number, const void* from, size_t from_bytes, void* to, size_t to_bytes,
                           const std::function<void(const Parts&)>& combine) {
  if (!covers(comm->context->memory, uintptr_t(from), from_bytes) || !covers(comm->context->memory, uintptr_t(to), to_bytes)) {
    misuse("a buffer reaches memory that is freed or another GPU's");
    return true;
  }
  if (comm->released) {
    memset(to, 0xff, to_bytes);
    return true;
  }
  if (setting("STANDIN_COLLECTIVES_HANG", 0)) return false;
  comm->publish(number, from, from_bytes);
  if (comm->arrivals(number) < comm->size) return false;
  Parts parts;
  for (int rank = 0; rank < comm->size; rank++) {
    std::string path = comm->file(number, rank);
    if (std::filesystem::file_size(path) != from_bytes) {
      misuse("the ranks differ in a collective's size");
      return true;
    }
    std::ifstream(path, std::ios::binary).read(parts.emplace_back(from_bytes, 0).data(), from_bytes);
  }
  combine(parts);
  comm->open.erase(number);
  // Everyone has reached this collective, and so has read the one before.
  if (number > 1) unlink(comm->file(number - 1, comm->rank).c_str());
  return true;
}

static ncclResult_t start_collective(ncclComm_t comm, CUstream stream, const void* from, size_t from_bytes, void* to, size_t to_bytes,
                                     std::function<void(const Parts&)> combine) {
  WITH_IDLE_COMM(comm);
  if (!comm->context->live_streams.count(stream)) return misuse("the stream is not of the communicator's GPU");
  // Later ranks take longer, which widens the moment in which a collective is half queued.
  comm->unfinished = [=, polls = 2 + 20 * comm->rank]() mutable {
    if (--polls > 0) return false;
    uint64_t number = ++comm->queued;
    comm->open[number] = {stream, stream->queued + 1};
    trace("queue collective");
    enqueue(stream, [=] { return run_collective(comm, number, from, from_bytes, to, to_bytes, combine); });
    return true;
  };
  return ncclInProgress;
}

template <class T, class Sum = T>
static void add_up(void* to, size_t count, const Parts& parts) {
  for (size_t i = 0; i < count; i++) {
    Sum sum = 0;
    for (const std::string& part : parts) sum += Sum(reinterpret_cast<const T*>(part.data())[i]);
    static_cast<T*>(to)[i] = T(sum);
  }
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
  static const std::map<ncclDataType_t, void (*)(void*, size_t, const Parts&)> adders = {
      {ncclFloat32, add_up<float>},  {ncclFloat16, add_up<__half, float>}, {ncclBfloat16, add_up<__nv_bfloat16, float>},
      {ncclInt32, add_up<uint32_t>}, {ncclInt64, add_up<uint64_t>},        {ncclUint8, add_up<uint8_t>}};
  if (operation != ncclSum || !adders.count(type)) return ncclInvalidArgument;
  size_t bytes = count * size_of(type);
  return start_collective(comm, stream, from, bytes, to, bytes, [=](const Parts& parts) { adders.at(type)(to, count, parts); });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t stream) {
  size_t bytes = count * size_of(type);
  return start_collective(comm, stream, from, bytes, to, bytes, [=](const Parts& parts) { memcpy(to, parts.at(root).data(), bytes); });
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm_t comm, cudaStream_t stream) {
  size_t bytes = count * size_of(type);
  return start_collective(comm, stream, from, bytes, to, bytes * comm->size, [=](const Parts& parts) {
    for (size_t rank = 0; rank < parts.size(); rank++) memcpy(static_cast<char*>(to) + rank * bytes, parts[rank].data(), bytes);
  });
}
