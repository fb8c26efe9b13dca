// Runs a grid, a block at a time, with a fiber for each thread. A warp runs as far as barriers allow before
// the next one starts, and so does a thread within it. STANDIN_REVERSED turns all three orders around.
#include <sys/mman.h>

#include "state.h"

using namespace standin;

Coordinates standin_coordinates;

// switch_fiber saves the registers that a call must keep, and continues on another stack.
extern "C" void switch_fiber(void** from, void* to);
#ifdef __x86_64__
asm(R"(
  .text
switch_fiber:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");
#else
#error "the stand-in runs on x86-64 only"
#endif

namespace {

constexpr int WARP = 32, MOST_THREADS = 1024, SAVED_REGISTERS = 6;
// The odd part keeps the stacks' tops out of each other's cache sets.
constexpr size_t STACK_BYTES = (64 << 10) + 320;

enum State { AT_EXCHANGE, AT_BARRIER, FINISHED };

struct Fiber {
  void* stack;
  uint3 thread;
  State state;
  int site;
  uint64_t value;
};

Fiber fibers[MOST_THREADS], *running;
void* scheduler_stack;
const Entry* kernel;
const uint64_t* kernel_arguments;
const std::string* kernel_name;
uint64_t exchanged[WARP];
bool any_vote;

void pause_at(State state, int site, uint64_t value) {
  running->state = state;
  running->site = site;
  running->value = value;
  switch_fiber(&running->stack, scheduler_stack);
}

void fiber_main() {
  for (;;) {
    kernel->run_thread(kernel_arguments);
    pause_at(FINISHED, 0, 0);
  }
}

void create_fibers() {
  char* stacks = static_cast<char*>(mmap(nullptr, MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (int i = 0; i < MOST_THREADS; i++) {
    // The frame looks as if fiber_main had just been called.
    void** top = reinterpret_cast<void**>(stacks + (i + 1) * STACK_BYTES);
    top[-2] = reinterpret_cast<void*>(fiber_main);
    fibers[i].stack = top - 2 - SAVED_REGISTERS;
  }
}

uint64_t in_order(uint64_t i, uint64_t count) {
  static const bool reversed = setting("STANDIN_REVERSED", 0);
  return reversed ? count - 1 - i : i;
}

uint3 coordinates_of(uint64_t index, uint3 size) { return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)}; }

bool all_at_one_place(const Fiber* first, int count) {
  for (int i = 1; i < count; i++) {
    if (first[i].state != first->state || first[i].site != first->site) return false;
  }
  return true;
}

void run_warp(Fiber* lanes, int count) {
  for (;;) {
    bool exchanging = false;
    for (int i = 0; i < count; i++) {
      running = &lanes[in_order(i, count)];
      standin_coordinates.thread = running->thread;
      switch_fiber(&scheduler_stack, running->stack);
      exchanging |= running->state == AT_EXCHANGE;
    }
    if (!exchanging) return;
    standin_require(count == WARP && all_at_one_place(lanes, count), "not all 32 lanes reach a warp function");
    if (sticky_error()) return;
    for (int i = 0; i < count; i++) exchanged[i] = lanes[i].value;
  }
}

void run_block(int threads) {
  kernel->spoil_shared_memory();
  int warps = (threads + WARP - 1) / WARP;
  do {
    for (int i = 0; i < warps && !sticky_error(); i++) {
      int first = in_order(i, warps) * WARP;
      run_warp(fibers + first, std::min(WARP, threads - first));
    }
    standin_require(all_at_one_place(fibers, threads), "divergent barrier: not all threads of a block reach the same __syncthreads");
    any_vote = false;
    for (int i = 0; i < threads; i++) any_vote |= fibers[i].value;
  } while (fibers[0].state == AT_BARRIER && !sticky_error());
}

}  // namespace

void standin_require(bool condition, const char* violation) {
  if (!condition) violate(*kernel_name + ": " + violation);
}

bool standin_block_barrier(int site, bool vote) {
  pause_at(AT_BARRIER, site, vote);
  return any_vote;
}

const uint64_t* standin_exchange(int site, uint64_t value) {
  pause_at(AT_EXCHANGE, site, value);
  return exchanged;
}

void standin::run_grid(const std::string& name, const Entry& entry, const uint64_t* arguments, uint3 grid, uint3 block) {
  if (!fibers[0].stack) create_fibers();
  kernel = &entry, kernel_arguments = arguments, kernel_name = &name;
  standin_coordinates.grid_size = grid;
  standin_coordinates.block_size = block;
  int threads = block.x * block.y * block.z;
  for (int i = 0; i < threads; i++) fibers[i].thread = coordinates_of(i, block);
  uint64_t blocks = uint64_t(grid.x) * grid.y * grid.z;
  for (uint64_t i = 0; i < blocks && !sticky_error(); i++) {
    standin_coordinates.block = coordinates_of(in_order(i, blocks), grid);
    run_block(threads);
  }
}
