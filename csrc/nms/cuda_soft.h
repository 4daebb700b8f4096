// Soft-NMS on the GPU. Segments that are linked by overlaps form a cluster, which one block decides;
// sorting the final scores then merges the clusters.
#pragma once

#include "cuda/line.h"

namespace fscal::gpu {

template <class T>
struct Entry {
  T score;
  int32_t index, place;
  __device__ Entry better(Entry other) const {
    return ranks_before(score, index, other.score, other.index) ? *this : other;
  }
};

template <class T>
struct SoftMemory {
  Entry<T> best[2][kBlockSize / kWarp];  // used in turn, which saves a barrier
};

template <class T>
__device__ Entry<T> best_of_block(Entry<T> own, SoftMemory<T>& memory, int& turn) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    own = own.better({__shfl_xor_sync(kAllLanes, own.score, distance),
                      __shfl_xor_sync(kAllLanes, own.index, distance),
                      __shfl_xor_sync(kAllLanes, own.place, distance)});
  turn ^= 1;
  if (lane() == 0) memory.best[turn][warp()] = own;
  __syncthreads();
  for (const Entry<T>& other : memory.best[turn]) own = own.better(other);
  return own;
}

template <class T>
struct Clusters {
  Line<T> line;
  Decay<T> decay;
  T *scores, *finals;  // by place and by input position; minus infinity for the spent
  Window* windows;
  Entry<T>* remembered;  // a thread's best in a stretch, at its first place there
  static constexpr int kStretch = 16 * kBlockSize;

  // A thread owns every kBlockSize-th place, so scores need no barrier.
  __device__ int32_t first_owned(int32_t from) const {
    return from + (int(threadIdx.x) - from % kBlockSize + kBlockSize) % kBlockSize;
  }

  // Scores only fall, so an entry stays the best for as long as its own score is unchanged.
  __device__ bool is_stale(Entry<T> entry) const {
    return entry.place >= 0 && scores[entry.place] != entry.score;
  }

  __device__ Entry<T> best_owned(Window cluster, bool afresh) const {
    constexpr Entry<T> kNone{-kInfinity<T>, -1, -1};
    Entry<T> best = kNone;
    for (int32_t first = first_owned(cluster.first); first < cluster.last; first += kStretch) {
      Entry<T> entry = afresh ? kNone : remembered[first];
      if (afresh || is_stale(entry)) {
        entry = kNone;
        for (int32_t p = first; p < lesser(first + kStretch, cluster.last); p += kBlockSize)
          entry = entry.better({scores[p], line.sources[p], p});
        remembered[first] = entry;
      }
      best = best.better(entry);
    }
    return best;
  }

  __device__ void decide(Window cluster, int64_t limit, SoftMemory<T>& memory, int& turn) const {
    Entry<T> own = best_owned(cluster, true);
    for (int64_t picks = 0; picks < limit; ++picks) {
      const Entry<T> pick = best_of_block(own, memory, turn);
      if (pick.place < 0) return;
      if (pick.place == own.place) {
        finals[pick.index] = pick.score;
        scores[pick.place] = -kInfinity<T>;
      }
      const Window window = windows[pick.place];
      for (int32_t p = first_owned(greater(window.first, cluster.first));
           p < lesser(window.last, cluster.last); p += kBlockSize)
        scores[p] = decay.apply(scores[p], iou(line.segments[pick.place], line.segments[p]));
      if (is_stale(own)) own = best_owned(cluster, false);
    }
  }
};

template <class T>
void decide_clusters(Candidates<T> candidates, Decay<T> decay, int64_t limit, T* finals) {
  const int64_t count = candidates.count;
  const OwnedLine<T> line(candidates.segments, candidates.groups, count);
  FSCAL_WORKSPACE(T, scores, count);
  FSCAL_WORKSPACE(Window, windows, count);
  FSCAL_WORKSPACE(Entry<T>, remembered, count);
  FSCAL_WORKSPACE(int32_t, begins, 3 * count + 1);
  int32_t *const numbers = begins + count, *const firsts = begins + 2 * count;
  const Clusters<T> clusters{line.view, decay, scores, finals, windows, remembered};
  for_each(count, [=] __device__(int64_t place) {
    const int32_t i = clusters.line.sources[place];
    check_candidate(candidates, i, Scores::kFinite);
    scores[place] = candidates.scores[i] >= decay.min_score ? candidates.scores[i] : -kInfinity<T>;
    finals[i] = -kInfinity<T>;
    windows[place] = clusters.line.around(int32_t(place), decay.threshold);
    begins[place] = clusters.line.begins_cluster(int32_t(place));
  });
  running_sum(begins, numbers, count);
  for_each(count, [=] __device__(int64_t place) {
    if (begins[place]) firsts[numbers[place] - 1] = int32_t(place);
    if (place == count - 1) firsts[numbers[place]] = int32_t(count);
  });
  run_blocks<kBlockSize, SoftMemory<T>>(lesser<int64_t>(count, 2048), [=] __device__(SoftMemory<T>& memory) {
    int turn = 0;
    for (int32_t c = blockIdx.x; c < numbers[count - 1]; c += gridDim.x)
      clusters.decide({firsts[c], firsts[c + 1]}, limit, memory, turn);
  });
}

template <class T>
int64_t soft_nms(Candidates<T> candidates, Decay<T> decay, Selection<T> selection) {
  const int64_t count = candidates.count, limit = selection.limit;
  FSCAL_WORKSPACE(T, finals, count);
  FSCAL_WORKSPACE(int32_t, order, count + 1);
  decide_clusters(candidates, decay, limit, finals);
  order_by<KeyOf<T>>(count, order, [=] __device__(int64_t i) { return ~ascending_key(finals[i]); });
  for_each(limit, [=] __device__(int64_t rank) {
    const auto is_past_end = [&](int64_t at) { return at >= count || finals[order[at]] < 0; };
    selection.indices[rank] = is_past_end(rank) ? -1 : order[rank];
    selection.scores[rank] = is_past_end(rank) ? 0 : finals[order[rank]];
    if (rank == 0) order[count] = first_where(0, int32_t(count), is_past_end);
  });
  return selection.padded || limit == 0 ? limit : lesser<int64_t>(limit, read_back(order + count));
}

}  // namespace fscal::gpu
