// Launches on the current stream. The tests replace this file by one that runs kernels on host threads.
#pragma once

#include <cuda_runtime.h>

#undef NDEBUG  // the checks of values must stay
#include <cassert>
#include <cuda/atomic>

#include "cuda/runtime.h"

namespace fscal::gpu {

constexpr int kBlockSize = 256;
constexpr int64_t kMostBlocks = 1 << 20;

void check(cudaError_t status);

template <int ThreadsPerItem, class Work>
__global__ void __launch_bounds__(kBlockSize) each_item(int64_t count, Work work) {
  const int64_t step = int64_t(gridDim.x) * (kBlockSize / ThreadsPerItem);
  for (int64_t item = (int64_t(blockIdx.x) * kBlockSize + threadIdx.x) / ThreadsPerItem; item < count;
       item += step)
    work(item);
}

// Every branch and loop around a barrier must be uniform in its block, and no block may wait for another.
template <int Size, class Shared, class Work>
__global__ void __launch_bounds__(Size) each_block(Work work) {
  __shared__ Shared shared;
  work(shared);
}

// Calls work(item) for each item below `count`, on one thread or on all 32 of a warp.
template <int ThreadsPerItem = 1, class Work>
void for_each(int64_t count, Work work) {
  if (count == 0) return;
  const auto blocks = unsigned(lesser(divide_up(count, kBlockSize / ThreadsPerItem), kMostBlocks));
  each_item<ThreadsPerItem><<<blocks, kBlockSize, 0, cudaStream_t(current_stream())>>>(count, work);
  check(cudaGetLastError());
}

// Calls work(shared memory) on every thread of up to `blocks` blocks. Work strides by gridDim.x.
template <int Size, class Shared, class Work>
void run_blocks(int64_t blocks, Work work) {
  if (blocks == 0) return;
  each_block<Size, Shared>
      <<<unsigned(lesser(blocks, kMostBlocks)), Size, 0, cudaStream_t(current_stream())>>>(work);
  check(cudaGetLastError());
}

using SharedNumber = cuda::atomic_ref<int32_t, cuda::thread_scope_device>;
__device__ inline int32_t load_relaxed(int32_t* from) {
  return SharedNumber(*from).load(cuda::memory_order_relaxed);
}
__device__ inline void store_relaxed(int32_t* to, int32_t value) {
  SharedNumber(*to).store(value, cuda::memory_order_relaxed);
}

}  // namespace fscal::gpu

// A failed assertion ends the kernel and every later one on the device, as in torch's own indexing.
#define FSCAL_DEVICE_CHECK(condition, message) assert((condition) && message)
