// Greedy NMS on the GPU, in memory linear in N.
//
// A candidate is kept once every better neighbour is dropped, and then drops its worse neighbours.
// Both facts are final when they become true, so warps may run in any order and the result is still
// the greedy one. A few rounds decide nearly all; one block finishes chains such as a staircase.
#pragma once

#include "cuda/line.h"
#include "nms/cuda_greedy.h"

namespace fscal::gpu {

enum State : int32_t { kOpen, kKept, kDropped };

template <class T>
struct Contest {
  Line<T> line;
  T threshold;
  int32_t *places, *ranks, *states;  // places are by rank, the others by place
  Window* windows;

  __device__ bool is_blocked_by(int32_t place, int32_t other) const {
    return other >= windows[place].first && other < windows[place].last && ranks[other] < ranks[place] &&
           load_relaxed(states + other) != kDropped &&
           suppresses(line.segments[other], line.segments[place], threshold);
  }

  // This and try_to_keep are called by a whole warp.
  __device__ void keep(int32_t place) const {
    if (lane() == 0) store_relaxed(states + place, kKept);
    for (int32_t other = windows[place].first + lane(); other < windows[place].last; other += kWarp)
      if (ranks[other] > ranks[place] && suppresses(line.segments[place], line.segments[other], threshold))
        store_relaxed(states + other, kDropped);
  }

  __device__ void try_to_keep(int32_t place) const {
    // Lanes may see the state before and after another warp changes it, so they vote.
    if (lanes_where(load_relaxed(states + place) != kOpen)) return;
    const int32_t radius = greater(place - windows[place].first, windows[place].last - 1 - place);
    for (int32_t done = 0; done < radius; done += kWarp) {
      const int32_t distance = done + lane() + 1;
      if (lanes_where(is_blocked_by(place, place - distance) ||
                      is_blocked_by(place, place + lesser(distance, radius))))
        return;
    }
    keep(place);
  }
};

// Numbers the candidates in a state from 1, best first. `marks` and `numbers` are by rank.
template <class T>
void number_those_in(State state, Contest<T> contest, int32_t* marks, int32_t* numbers) {
  for_each(contest.line.count,
           [=] __device__(int64_t rank) { marks[rank] = contest.states[contest.places[rank]] == state; });
  running_sum(marks, numbers, contest.line.count);
}

// The candidates that are still open are gathered first, or the one block would have to visit all.
template <class T>
void finish_in_order(Contest<T> contest, int32_t* marks, int32_t* numbers) {
  FSCAL_WORKSPACE(int32_t, waiting, contest.line.count);
  number_those_in(kOpen, contest, marks, numbers);
  for_each(contest.line.count, [=] __device__(int64_t rank) {
    if (marks[rank]) waiting[numbers[rank] - 1] = contest.places[rank];
  });
  run_blocks<kGreedySize, GreedyMemory<T>>(1, [=] __device__(GreedyMemory<T>& memory) {
    const Line<T>& line = contest.line;
    const int32_t total = numbers[line.count - 1];
    for (int32_t first = 0; first < total; first += kGreedySize) {
      const int32_t at = first + threadIdx.x, place = waiting[lesser(at, total - 1)];
      const bool open = at < total && load_relaxed(contest.states + place) == kOpen;
      if (!__syncthreads_or(open)) continue;
      const Contender<T> own{line.segments[place], line.groups ? int64_t(line.groups[place]) : 0};
      int count = 0;
      const int slot = keep_greedily(own, open, contest.threshold, memory, count, kGreedySize);
      if (slot >= 0) memory.places[slot] = place;
      __syncthreads();
      for (int k = warp(); k < count; k += kGreedySize / kWarp) contest.keep(memory.places[k]);
      __syncthreads();
    }
  });
}

template <class T>
int64_t nms_by_neighbours(Candidates<T> candidates, const int32_t* order, T threshold,
                          Selection<T> selection) {
  constexpr int kRounds = 8;
  const int64_t count = candidates.count;
  const OwnedLine<T> line(candidates.segments, candidates.groups, count);
  FSCAL_WORKSPACE(int32_t, numbers, 5 * count);
  FSCAL_WORKSPACE(Window, windows, count);
  const Contest<T> contest{line.view, threshold, numbers, numbers + count, numbers + 2 * count, windows};
  int32_t *const scratch = numbers + 3 * count, *const sums = numbers + 4 * count;
  for_each(count, [=] __device__(int64_t rank) { scratch[order[rank]] = int32_t(rank); });
  for_each(count, [=] __device__(int64_t place) {
    const int32_t rank = contest.ranks[place] = scratch[contest.line.sources[place]];
    contest.places[rank] = int32_t(place);
    contest.states[place] = kOpen;
    windows[place] = contest.line.around(int32_t(place), threshold);
  });
  for (int round = 0; round < kRounds; ++round)
    for_each<kWarp>(count, [=] __device__(int64_t rank) { contest.try_to_keep(contest.places[rank]); });
  finish_in_order(contest, scratch, sums);

  number_those_in(kKept, contest, scratch, sums);
  for_each(greater(count, selection.limit), [=] __device__(int64_t i) {
    if (i < count && scratch[i] && sums[i] <= selection.limit) selection.indices[sums[i] - 1] = order[i];
    if (i >= sums[count - 1] && i < selection.limit) selection.indices[i] = -1;
  });
  return selection.padded ? selection.limit : lesser<int64_t>(selection.limit, read_back(sums + count - 1));
}

template <class T>
int64_t nms(Candidates<T> candidates, T threshold, Selection<T> selection) {
  const int64_t count = candidates.count, limit = selection.limit;
  FSCAL_WORKSPACE(int32_t, order, count + 1);
  order_by<KeyOf<T>>(count, order, [=] __device__(int64_t i) {
    check_candidate(candidates, i, Scores::kOrdered);
    return ~ascending_key(candidates.scores[i]);
  });
  if (count == 0 || limit == 0) {
    for_each(limit, [=] __device__(int64_t i) { selection.indices[i] = -1; });
    return limit;
  }
  if (limit <= kMostKept) {
    // Under a cap the best few usually suffice; only a caller that may wait can be asked whether they did.
    const int64_t examined = selection.padded ? count : lesser<int64_t>(count, 16 * kGreedySize);
    nms_in_one_block(candidates, order, examined, threshold, selection, order + count);
    if (selection.padded) return limit;
    const int64_t kept = read_back(order + count);
    if (kept == limit || examined == count) return kept;
  }
  return nms_by_neighbours(candidates, order, threshold, selection);
}

}  // namespace fscal::gpu
