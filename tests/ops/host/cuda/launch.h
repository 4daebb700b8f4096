// Stands in for csrc/cuda/launch.h: every CUDA thread is a host thread, and two blocks or warps
// run at once, so that sanitizers see the kernels' own accesses and barriers.
#pragma once

#include <atomic>
#include <cstring>
#include <functional>
#include <memory>

#include "cuda/runtime.h"

#define __device__
#define FSCAL_DEVICE_CHECK(condition, message) ((condition) ? void() : void(++::fscal::gpu::failed_checks))

#ifndef BLOCK_SIZE
#define BLOCK_SIZE 64  // the GPU's 256 works too, but slowly
#endif

namespace fscal::gpu {

constexpr int kBlockSize = BLOCK_SIZE;

struct Index {
  unsigned x;
};
inline thread_local Index threadIdx, blockIdx, gridDim;
// A failed check lets the kernel go on, which shows that it stays in bounds even then.
inline std::atomic<int> failed_checks;

void run_grid(int blocks, int threads_per_block, const std::function<void()>& work);
// CUDA requires all of a block's threads to meet at the same call, so any other meeting is fatal.
int __syncthreads_or(int holds, int line = __builtin_LINE());
inline void __syncthreads(int line = __builtin_LINE()) { __syncthreads_or(0, line); }
unsigned __ballot_sync(unsigned lanes, int holds);
uint64_t exchange_in_warp(uint64_t value, int distance);
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

template <class T>
T __shfl_xor_sync(unsigned, T value, int distance) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = exchange_in_warp(bits, distance);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline int32_t load_relaxed(const int32_t* from) { return __atomic_load_n(from, __ATOMIC_RELAXED); }
inline void store_relaxed(int32_t* to, int32_t value) { __atomic_store_n(to, value, __ATOMIC_RELAXED); }

// Items run last to first, the order in which kernels that wait on earlier items do worst.
template <int ThreadsPerItem = 1, class Work>
void for_each(int64_t count, Work work) {
  run_grid(ThreadsPerItem == 1 ? 3 : 2, ThreadsPerItem, [&] {
    for (int64_t item = count - 1 - blockIdx.x; item >= 0; item -= gridDim.x) work(item);
  });
}

template <int Size, class Shared, class Work>
void run_blocks(int64_t blocks, Work work) {
  const std::unique_ptr<Shared[]> shared[] = {std::make_unique<Shared[]>(1), std::make_unique<Shared[]>(1)};
  for (const auto& memory : shared) std::memset(static_cast<void*>(memory.get()), 0xa5, sizeof(Shared));
  run_grid(int(lesser<int64_t>(blocks, 2)), Size, [&] { work(shared[blockIdx.x][0]); });
}

}  // namespace fscal::gpu
