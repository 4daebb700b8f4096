// Helpers for the 32 threads of a warp, all of which must call together.
// Votes and shuffles order no memory: lanes pass values only through them, or across a barrier.
#pragma once

#include "cuda/launch.h"

namespace fscal::gpu {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

// A thread takes several items at once and loads them all before it uses any, so that it waits only once.
constexpr int kEach = 4;
template <class T>
using Each = T[kEach];
#define FSCAL_EACH(k) _Pragma("unroll") for (int k = 0; k < kEach; ++k)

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

// Lanes share out the tests of 0 to count - 1. All then call visit(i) for each that holds, in order.
template <class Holds, class Visit>
__device__ void for_those(int64_t count, const Holds& holds, const Visit& visit) {
  for (int64_t first = 0; first < count; first += kWarp)
    for (unsigned left = lanes_where(first + lane() < count && holds(first + lane())); left; left &= left - 1)
      visit(first + __ffs(left) - 1);
}

}  // namespace fscal::gpu
