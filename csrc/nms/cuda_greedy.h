// Greedy NMS inside one block, a warp of candidates at a time, against a kept list in shared memory.
#pragma once

#include "cuda/warp.h"

namespace fscal::gpu {

constexpr int kGreedySize = 2 * kBlockSize, kMostKept = 2 * kGreedySize;

template <class T>
struct Contender {
  Segment<T> segment;
  int64_t group;
  __device__ bool beats(const Contender& other, T threshold) const {
    return group == other.group && suppresses(segment, other.segment, threshold);
  }
};

template <class T>
struct GreedyMemory {
  Contender<T> chunk[kGreedySize], kept[kMostKept];
  int32_t counts[kGreedySize / kWarp], places[kGreedySize];
};

// The whole block calls this with its next candidates, best first by thread. It appends those that
// stay to `memory.kept`, up to `limit`, and returns the caller's slot there, or -1.
template <class T>
__device__ int keep_greedily(const Contender<T> own, bool alive, T threshold, GreedyMemory<T>& memory,
                             int& count, int limit) {
  memory.chunk[threadIdx.x] = own;
  __syncthreads();
  unsigned blockers = 0;
  for (int other = 0; alive && other < lane(); ++other)
    blockers |= unsigned(memory.chunk[warp() * kWarp + other].beats(own, threshold)) << other;
  int slot = -1;
  for (int turn = 0, tested = 0; turn < kGreedySize / kWarp && count < limit; ++turn) {
    for (; alive && warp() >= turn && tested < count; ++tested)
      alive = !memory.kept[tested].beats(own, threshold);
    if (warp() == turn) {
      unsigned kept = 0;
      for (unsigned open = lanes_where(alive); open;) {
        const bool waiting = open >> lane() & 1;
        kept |= lanes_where(waiting && !(blockers & (open | kept)));
        open &= ~(kept | lanes_where(blockers & kept));
      }
      const int place = count + __popc(kept & ((1u << lane()) - 1));
      if ((kept >> lane() & 1) && place < limit) memory.kept[slot = place] = own;
      if (lane() == 0) memory.counts[turn] = lesser(limit, count + __popc(kept));
    }
    __syncthreads();
    count = memory.counts[turn];
  }
  return slot;
}

// Decides the `examined` best candidates. The limit is from 1 to kMostKept.
template <class T>
void nms_in_one_block(Candidates<T> candidates, const int32_t* order, int64_t examined, T threshold,
                      Selection<T> selection, int32_t* kept_count) {
  run_blocks<kGreedySize, GreedyMemory<T>>(1, [=] __device__(GreedyMemory<T>& memory) {
    int count = 0;
    for (int64_t first = 0; first < examined && count < selection.limit; first += kGreedySize) {
      const int64_t rank = first + threadIdx.x;
      const int32_t i = order[lesser(rank, examined - 1)];
      const Contender<T> own{candidates.segments[i], candidates.groups ? candidates.groups[i] : 0};
      const int slot = keep_greedily(own, rank < examined, threshold, memory, count, int(selection.limit));
      if (slot >= 0) selection.indices[slot] = i;
    }
    for (int slot = count + threadIdx.x; slot < selection.limit; slot += kGreedySize)
      selection.indices[slot] = -1;
    if (threadIdx.x == 0) *kept_count = count;
  });
}

}  // namespace fscal::gpu
