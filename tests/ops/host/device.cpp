// The GPU's threads, barriers and memory, CUB's primitives and torch's matrix product, on the host.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <deque>
#include <numeric>
#include <thread>
#include <vector>

#include "cpu/runtime.h"
#include "cuda/launch.h"

namespace fscal::gpu {
namespace {

// Threads meet here and show each other one value. With relaxed order, ThreadSanitizer sees no
// synchronization, just as a warp's votes and shuffles promise none.
template <std::memory_order Order>
class Meeting {
 public:
  explicit Meeting(unsigned size) : size_(size), values_(2 * size) {}

  const std::atomic<uint64_t>* meet(unsigned member, uint64_t value) {
    const unsigned round = round_.load(Order);
    std::atomic<uint64_t>* const values = &values_[round % 2 * size_];
    values[member].store(value, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (arrived_.fetch_add(1, Order) + 1 == (round + 1) * size_) {
      std::atomic_thread_fence(std::memory_order_seq_cst);
      round_.store(round + 1, Order);
      syscall(SYS_futex, &round_, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
    while (round_.load(Order) == round) syscall(SYS_futex, &round_, FUTEX_WAIT_PRIVATE, round, nullptr);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return values;
  }

  unsigned size() const { return size_; }

 private:
  const unsigned size_;
  std::vector<std::atomic<uint64_t>> values_;
  std::atomic<unsigned> arrived_{0}, round_{0};
};

using Block = Meeting<std::memory_order_seq_cst>;
using Warp = Meeting<std::memory_order_relaxed>;
thread_local Block* own_block;
thread_local Warp* own_warp;

// Starting a thread is slow under the sanitizers, so they are kept. Nothing but the start and the end
// of a launch orders one against another.
struct Worker {
  std::function<void()> job;
  Block handover{2};
  std::thread thread{[this] {
    for (; handover.meet(1, 0), job; handover.meet(1, 0)) job();
  }};
};

}  // namespace

void run_grid(int blocks, int threads_per_block, const std::function<void()>& work) {
  static auto& workers = *new std::deque<Worker>;
  const int threads = blocks * threads_per_block;
  if (int(workers.size()) < threads) workers.resize(threads);
  std::deque<Block> block_meetings;
  std::deque<Warp> warp_meetings;
  for (int t = 0; t < threads; ++t) {
    if (t % threads_per_block == 0) block_meetings.emplace_back(threads_per_block);
    if (t % 32 == 0) warp_meetings.emplace_back(32);
    workers[t].job = [=, &work, block = &block_meetings.back(), warp = &warp_meetings.back()] {
      threadIdx.x = t % threads_per_block;
      blockIdx.x = t / threads_per_block;
      gridDim.x = blocks;
      own_block = block;
      own_warp = warp;
      work();
    };
  }
  for (int t = 0; t < threads; ++t) workers[t].handover.meet(0, 0);
  for (int t = 0; t < threads; ++t) workers[t].handover.meet(0, 0);
}

int __syncthreads_or(int holds, int line) {
  const auto* values = own_block->meet(threadIdx.x, 2 * line + (holds != 0));
  if (values[0].load(std::memory_order_relaxed) / 2 != uint64_t(line)) {
    std::fprintf(stderr, "divergent barrier at line %d\n", line);
    std::_Exit(1);
  }
  return std::any_of(values, values + own_block->size(),
                     [](auto& value) { return value.load(std::memory_order_relaxed) % 2; });
}

unsigned __ballot_sync(unsigned, int holds) {
  const auto* values = own_warp->meet(threadIdx.x % 32, holds != 0);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane)
    lanes |= unsigned(values[lane].load(std::memory_order_relaxed)) << lane;
  return lanes;
}

uint64_t exchange_in_warp(uint64_t value, int distance) {
  return own_warp->meet(threadIdx.x % 32, value)[threadIdx.x % 32 ^ distance].load(std::memory_order_relaxed);
}

Allocation take_memory(size_t bytes) {
  void* memory = bytes ? std::memset(operator new(bytes), 0xa5, bytes) : nullptr;
  return {memory, memory};
}

void return_memory(Allocation allocation) noexcept { operator delete(allocation.owner); }

template <class Key>
void sort_pairs(const Key* keys, Key* sorted_keys, const int32_t* values, int32_t* sorted_values,
                int64_t count) {
  std::vector<std::pair<Key, int64_t>> order;
  for (int64_t i = 0; i < count; ++i) order.emplace_back(keys[i], i);
  std::sort(order.begin(), order.end());
  for (int64_t i = 0; i < count; ++i) {
    sorted_keys[i] = order[i].first;
    sorted_values[i] = values[order[i].second];
  }
}
template void sort_pairs(const uint32_t*, uint32_t*, const int32_t*, int32_t*, int64_t);
template void sort_pairs(const uint64_t*, uint64_t*, const int32_t*, int32_t*, int64_t);

void running_sum(const int32_t* values, int32_t* sums, int64_t count) {
  std::partial_sum(values, values + count, sums);
}

void running_maximum(const uint64_t* values, uint64_t* maxima, int64_t count) {
  std::partial_sum(values, values + count, maxima, [](uint64_t a, uint64_t b) { return std::max(a, b); });
}

template <class T>
void multiply(Matrix<T> a, Matrix<T> b, T* product) {
  for (int64_t at = 0; at < a.rows * b.columns; ++at) {
    product[at] = 0;
    for (int64_t k = 0; k < a.columns; ++k)
      product[at] += a.values[at / b.columns * a.row_stride + k * a.column_stride] *
                     b.values[k * b.row_stride + at % b.columns * b.column_stride];
  }
}
template void multiply(Matrix<float>, Matrix<float>, float*);
template void multiply(Matrix<double>, Matrix<double>, double*);

int32_t read_back(const int32_t* value) { return *value; }

}  // namespace fscal::gpu

// The CPU kernels' threads.
namespace fscal::cpu {

int thread_count() { return 3; }

void run_in_parallel(int64_t count, void (*work)(int64_t, int64_t, void*), void* context) {
  gpu::run_grid(int(count), 1, [=] { work(gpu::blockIdx.x, gpu::blockIdx.x + 1, context); });
}

}  // namespace fscal::cpu
