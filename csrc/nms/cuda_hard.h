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

  struct Rival {
    Segment<T> segment;
    int32_t place, rank;
  };
  __device__ Rival at(int32_t place) const { return {line.segments[place], place, ranks[place]}; }
  __device__ bool beats(const Rival& a, const Rival& b) const {
    return a.rank < b.rank && suppresses(a.segment, b.segment, threshold);
  }

  // This and try_to_keep are called by a whole warp.
  __device__ void keep(int32_t place) const {
    const Rival own = at(place);
    const Window window = windows[place];
    if (lane() == 0) store_relaxed(states + place, kKept);
    for (int32_t first = window.first + lane(); first < window.last; first += kEach * kWarp) {
      Each<Rival> others;
      FSCAL_EACH(k) others[k] = at(lesser(first + k * kWarp, window.last - 1));
      FSCAL_EACH(k)
        if (beats(own, others[k])) store_relaxed(states + others[k].place, kDropped);
    }
  }

  __device__ void try_to_keep(int32_t place) const {
    // Lanes may see the state before and after another warp changes it, so they vote.
    if (lanes_where(load_relaxed(states + place) != kOpen)) return;
    const Rival own = at(place);
    const int32_t before = greater(place - windows[place].first, 0),
                  after = greater(windows[place].last - 1 - place, 0);
    // Outward on both sides, since near neighbours are the likeliest to block.
    for (int32_t done = 0; done < greater(before, after); done += kEach / 2 * kWarp) {
      Each<Rival> others;
      Each<int32_t> their_states;
      FSCAL_EACH(k) {
        const int32_t distance = done + k / 2 * kWarp + lane() + 1;
        others[k] = at(k % 2 ? place - lesser(distance, before) : place + lesser(distance, after));
        their_states[k] = load_relaxed(states + others[k].place);
      }
      bool blocked = false;
      FSCAL_EACH(k) blocked |= their_states[k] != kDropped && beats(others[k], own);
      if (lanes_where(blocked)) return;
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

template <class T>
struct GreedyMemory {
  Contender<T> chunk[kGreedySize];
  unsigned kept[kTurns];
};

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
      memory.chunk[threadIdx.x] = {line.segments[place], line.groups ? int64_t(line.groups[place]) : 0};
      __syncthreads();
      keep_greedily(open, memory.kept, [&](int turn) {
        return blockers_in(turn, threadIdx.x, contest.threshold, [&](int k) { return memory.chunk[k]; });
      });
      for (int k = warp(); k < kGreedySize; k += kTurns)
        if (memory.kept[k / kWarp] >> k % kWarp & 1) contest.keep(waiting[first + k]);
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
  // Under a cap the best few usually suffice; only a caller that may wait can be asked whether they did.
  if (count <= kMostPaired || (!selection.padded && limit <= kMostPaired / 4)) {
    const int examined = int(lesser<int64_t>(count, kMostPaired));
    nms_by_pairs(candidates, order, examined, threshold, selection, order + count);
    if (selection.padded) return limit;
    const int64_t kept = read_back(order + count);
    if (kept == limit || examined == count) return kept;
  }
  return nms_by_neighbours(candidates, order, threshold, selection);
}

}  // namespace fscal::gpu
