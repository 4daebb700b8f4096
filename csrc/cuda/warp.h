// Helpers for the 32 threads of a warp, all of which must call together.
// Votes and shuffles order no memory: lanes pass values only through them, or across a barrier.
#pragma once

#include "cuda/launch.h"

namespace fscal::gpu {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

__device__ inline int lane() { return threadIdx.x % kWarp; }
__device__ inline int warp() { return threadIdx.x / kWarp; }
__device__ inline unsigned lanes_where(bool holds) { return __ballot_sync(kAllLanes, holds); }

// Every lane gets the sum, added in a fixed order.
template <class T>
__device__ T warp_sum(T value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

}  // namespace fscal::gpu
