// Segments sorted by group and start, so that the neighbours of any segment are a window of places.
#pragma once

#include "cuda/warp.h"

namespace fscal::gpu {

template <class T>
using KeyOf = std::make_unsigned_t<Int<T>>;

// The first place from `first` to `last` at which `reached` holds, or `last`.
template <class Reached>
__device__ int32_t first_where(int32_t first, int32_t last, const Reached& reached) {
  while (first < last) {
    const int32_t middle = first + (last - first) / 2;
    if (reached(middle)) last = middle;
    else first = middle + 1;
  }
  return first;
}

// As sort_pairs. For few keys, counting those before each is one short launch, and a radix sort is many.
template <class Key>
void sort_stably(const Key* keys, Key* sorted_keys, const int32_t* values, int32_t* sorted_values,
                 int64_t count) {
  if (count > kBlockSize * kBlockSize / 8) return sort_pairs(keys, sorted_keys, values, sorted_values, count);
  for_each<kWarp>(count, [=] __device__(int32_t i) {
    const Key own = keys[i];
    int32_t before = 0;
#pragma unroll 8
    for (int32_t j = lane(); j < int32_t(count); j += kWarp) before += j < i ? keys[j] <= own : keys[j] < own;
    before = warp_sum(before);
    if (lane() > 0) return;
    sorted_keys[before] = own;
    sorted_values[before] = values[i];
  });
}

// Fills `order` with the positions 0 to count - 1 by ascending key_of(position), stably.
template <class Key, class KeyAt>
void order_by(int64_t count, int32_t* order, KeyAt key_at) {
  FSCAL_WORKSPACE(Key, keys, 2 * count);
  FSCAL_WORKSPACE(int32_t, positions, count);
  for_each(count, [=] __device__(int64_t i) {
    keys[i] = key_at(i);
    positions[i] = int32_t(i);
  });
  sort_stably<Key>(keys, keys + count, positions, order, count);
}

struct Window {
  int32_t first, last;
};

template <class T>
struct Line {
  Segment<T>* segments;
  int32_t* sources;   // the input position of each place
  uint64_t* groups;   // as keys; null for one group
  uint64_t* reaches;  // the group's first place, then the latest end so far as the key of a float
  int32_t count;

  __device__ Window group(uint64_t key) const {
    if (!groups) return {0, count};
    return {first_where(0, count, [&](int32_t p) { return groups[p] >= key; }),
            first_where(0, count, [&](int32_t p) { return groups[p] > key; })};
  }

  // Rounding to float keeps the order, so this errs only toward true.
  __device__ bool may_reach(int32_t place, T end) const {
    return uint32_t(reaches[place]) >= ascending_key(float(end));
  }

  __device__ Window within(Window group, Reach<T> reach) const {
    const auto near = [&](int32_t p) {
      return segments[p].start >= reach.least_start && may_reach(p, reach.least_end);
    };
    const int32_t first = first_where(group.first, group.last, near);
    return {first, first_where(first, group.last,
                               [&](int32_t p) { return segments[p].start > reach.greatest_start; })};
  }

  // Holds every segment whose IoU with the one at `place` is above the threshold.
  __device__ Window around(int32_t place, T threshold) const {
    if (!(segments[place].length() > 0) || threshold >= 1) return {place, place};
    return within(group(groups ? groups[place] : 0), reach_of(segments[place], threshold));
  }

  __device__ bool begins_cluster(int32_t place) const {
    return int32_t(reaches[place] >> 32) == place || !may_reach(place - 1, segments[place].start);
  }
};

template <class T>
void fill_line(Line<T> line, const Segment<T>* segments, const int64_t* groups) {
  const int64_t count = line.count;
  FSCAL_WORKSPACE(int32_t, by_start, groups ? count : 0);
  FSCAL_WORKSPACE(uint64_t, keys, count);
  order_by<KeyOf<T>>(count, groups ? by_start : line.sources,
                     [=] __device__(int64_t i) { return ascending_key(segments[i].start); });
  if (groups) {
    for_each(count, [=] __device__(int64_t i) { keys[i] = ascending_key(groups[by_start[i]]); });
    sort_stably<uint64_t>(keys, line.groups, by_start, line.sources, count);
  }
  for_each(count, [=] __device__(int64_t place) {
    const Segment<T> segment = line.segments[place] = segments[line.sources[place]];
    const uint64_t first = line.group(line.groups ? line.groups[place] : 0).first;
    keys[place] = first << 32 | ascending_key(float(segment.end));
  });
  running_maximum(keys, line.reaches, count);
}

template <class T>
class OwnedLine {
 public:
  OwnedLine(const Segment<T>* segments, const int64_t* groups, int64_t count)
      : segments_(count),
        sources_(count),
        groups_(groups ? count : 0),
        reaches_(count),
        view{segments_.data(), sources_.data(), groups ? groups_.data() : nullptr, reaches_.data(),
             int32_t(count)} {
    fill_line(view, segments, groups);
  }

 private:
  Buffer<Segment<T>> segments_;
  Buffer<int32_t> sources_;
  Buffer<uint64_t> groups_, reaches_;

 public:
  const Line<T> view;
};

template <class T>
__device__ void check_segment(Segment<T> segment) {
  FSCAL_DEVICE_CHECK(is_valid(segment), "a segment is NaN or infinite, or ends before its start");
}

template <class T>
__device__ void check_candidate(const Candidates<T>& candidates, int64_t i, Scores kind) {
  check_segment(candidates.segments[i]);
  FSCAL_DEVICE_CHECK(is_valid_score(candidates.scores[i], kind), "a score is NaN or out of range");
}

}  // namespace fscal::gpu
