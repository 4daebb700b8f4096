// Greedy NMS inside one block, a warp of candidates at a time, from a bit for each pair of them.
#pragma once

#include "cuda/warp.h"

namespace fscal::gpu {

constexpr int kGreedySize = 2 * kBlockSize, kTurns = kGreedySize / kWarp, kMostPaired = 16 * kGreedySize;

template <class T>
struct Contender {
  Segment<T> segment;
  int64_t group;
  __device__ bool beats(const Contender& other, T threshold) const {
    return (group == other.group) & suppresses(segment, other.segment, threshold);
  }
};

// A bit for each of the ranks from word * kWarp on that is better than `rank` and would drop it.
template <class T, class ContenderAt>
__device__ unsigned blockers_in(int word, int rank, T threshold, const ContenderAt& contender_at) {
  const Contender<T> own = contender_at(rank);
  unsigned blockers = 0;
  for (int bit = 0, first = word * kWarp; bit < kWarp && first < rank; bit += kEach, first += kEach) {
    Each<Contender<T>> others;
    FSCAL_EACH(k) others[k] = contender_at(lesser(first + k, rank));
    FSCAL_EACH(k) blockers |= unsigned((first + k < rank) & others[k].beats(own, threshold)) << (bit + k);
  }
  return blockers;
}

// The whole block calls this with its next candidates, best first by thread. It sets a bit in `kept`,
// a word for each warp, for those that stay. blockers_among(w) is the caller's blockers in warp w.
template <class Blockers>
__device__ void keep_greedily(bool alive, unsigned* kept, const Blockers& blockers_among) {
  unsigned blockers[kTurns];
#pragma unroll
  for (int turn = 0; turn < kTurns; ++turn)
    blockers[turn] = alive && turn <= warp() ? blockers_among(turn) : 0;
#pragma unroll
  for (int turn = 0; turn < kTurns; ++turn) {
    if (warp() == turn) {
      unsigned won = 0;
      for (unsigned open = lanes_where(alive); open;) {
        won |= lanes_where((open >> lane() & 1) && !(blockers[turn] & (open | won)));
        open &= ~(won | lanes_where(blockers[turn] & won));
      }
      if (lane() == 0) kept[turn] = won;
    }
    __syncthreads();
    alive &= !(blockers[turn] & kept[turn]);
  }
}

// Decides the `examined` best candidates, at most kMostPaired. The whole GPU first tests every pair.
template <class T>
void nms_by_pairs(Candidates<T> candidates, const int32_t* order, int examined, T threshold,
                  Selection<T> selection, int32_t* kept_count) {
  const int64_t size = divide_up(examined, kWarp) * examined;
  FSCAL_WORKSPACE(unsigned, blockers, size);
  for_each(size, [=] __device__(int at) {
    const int word = at / examined, rank = at % examined;
    if (rank < word * kWarp) return;
    blockers[at] = blockers_in(word, rank, threshold, [&](int other) {
      const int32_t i = order[other];
      return Contender<T>{candidates.segments[i], candidates.groups ? candidates.groups[i] : 0};
    });
  });
  using Bits = unsigned[kMostPaired / kWarp];
  run_blocks<kGreedySize, Bits>(1, [=] __device__(Bits& kept) {
    int count = 0;
    for (int first = 0; first < examined && count < selection.limit; first += kGreedySize) {
      const int rank = lesser<int>(first + threadIdx.x, examined - 1), done = first / kWarp;
      const int32_t i = order[rank];
      unsigned blocked = first + int(threadIdx.x) >= examined;
#pragma unroll 16
      for (int word = 0; word < done; ++word) blocked |= blockers[word * examined + rank] & kept[word];
      keep_greedily(!blocked, kept + done,
                    [&](int turn) { return blockers[(done + turn) * examined + rank]; });
      const unsigned own = kept[done + warp()];
      int slot = count + __popc(own & ((1u << lane()) - 1));
      for (int turn = 0; turn < kTurns; ++turn) {
        slot += turn < warp() ? __popc(kept[done + turn]) : 0;
        count += __popc(kept[done + turn]);
      }
      if ((own >> lane() & 1) && slot < selection.limit) selection.indices[slot] = i;
    }
    for (int64_t slot = count + threadIdx.x; slot < selection.limit; slot += kGreedySize)
      selection.indices[slot] = -1;
    if (threadIdx.x == 0) *kept_count = int32_t(lesser<int64_t>(count, selection.limit));
  });
}

}  // namespace fscal::gpu
