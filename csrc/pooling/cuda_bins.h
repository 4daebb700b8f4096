// Plans each bin once, so that its geometry is not worked out again for every channel.
#pragma once

#include "pooling/cuda_layout.h"

namespace fscal::gpu {

// A bad RoI fails the assertion, and is read as an empty one in the meantime.
template <class T>
__device__ Roi<T> checked_roi(const Pooling<T>& pooling, int64_t r) {
  const bool valid = is_valid(pooling.rois[r], pooling.batches);
  FSCAL_DEVICE_CHECK(valid,
                     "a RoI has a bad batch index, a NaN or infinite bound, or an end before its start");
  return valid ? pooling.rois[r] : Roi<T>{0, {-8, -8}};
}

// The steps that a bin may read. Both of their bounds rise with the bin.
template <class T>
__device__ Steps bin_steps(Segment<T> bounds, int64_t bin, int margin, const Pooling<T>& pooling) {
  return steps_between(bin_edge(bounds, bin, pooling.bins) - margin,
                       bin_edge(bounds, bin + 1, pooling.bins) + margin, pooling.steps);
}

template <class T>
struct MaximumBin {
  Steps steps;
  int32_t batch;

  __device__ void plan(const Pooling<T>& pooling, Roi<T> roi, int64_t bin) {
    steps = bin_steps(roi.bounds, bin, 0, pooling);
    batch = int32_t(roi.batch);
  }

  // An empty bin has the maximum 0, at step -1.
  __device__ void find(Sequences<const T> features, const Each<int64_t>& channels, Each<T>& best,
                       Each<int32_t>& best_steps) const {
    const auto [first, last] = steps;
    FSCAL_EACH(k) {
      best[k] = first < last ? *features.at(batch, channels[k], first) : 0;
      best_steps[k] = first < last ? first : -1;
    }
#pragma unroll 4
    for (int32_t step = first + 1; step < last; ++step)
      FSCAL_EACH(k)
        if (const T value = *features.at(batch, channels[k], step); replaces(value, best[k])) {
          best[k] = value;
          best_steps[k] = step;
        }
  }

  __device__ void pool(const Pooling<T>&, int64_t, Sequences<const T> features, const Each<int64_t>& channels,
                       Each<T>& best) const {
    Each<int32_t> best_steps;
    find(features, channels, best, best_steps);
  }
};

template <class T>
struct MeanBin {
  static constexpr int kMostRuns = 10;
  struct Run {
    int32_t step, count;
    T weight;
  };
  Steps steps;
  int32_t batch, run_count;
  Run runs[kMostRuns];

  __device__ void plan(const Pooling<T>& pooling, Roi<T> roi, int64_t bin) {
    steps = bin_steps(roi.bounds, bin, 1, pooling);
    batch = int32_t(roi.batch);
    run_count = 0;
    Samples(roi.bounds, pooling).weigh(bin, [&](int32_t step, int32_t count, double weight) {
      if (run_count < kMostRuns) runs[run_count] = {step, count, T(weight)};
      ++run_count;
    });
  }

  // As Samples::weigh, which is asked again when the runs did not fit. `index` counts all RoIs' bins.
  template <class Add>
  __device__ void weigh(const Pooling<T>& pooling, int64_t index, const Add& add) const {
    if (run_count > kMostRuns)
      return Samples(pooling.rois[index / pooling.bins].bounds, pooling).weigh(index % pooling.bins, add);
    for (int i = 0; i < run_count; ++i) add(runs[i].step, runs[i].count, runs[i].weight);
  }

  __device__ void pool(const Pooling<T>& pooling, int64_t index, Sequences<const T> features,
                       const Each<int64_t>& channels, Each<T>& means) const {
    FSCAL_EACH(k) means[k] = 0;
    weigh(pooling, index, [&](int32_t first, int32_t count, T weight) {
#pragma unroll 4
      for (int32_t step = first; step < first + count; ++step)
        FSCAL_EACH(k) means[k] = multiply_add(weight, *features.at(batch, channels[k], step), means[k]);
    });
  }
};

template <class Bin, class T>
void plan_bins(Pooling<T> pooling, Bin* bins) {
  for_each(pooling.count * pooling.bins, [=] __device__(int64_t i) {
    bins[i].plan(pooling, checked_roi(pooling, i / pooling.bins), i % pooling.bins);
  });
}

}  // namespace fscal::gpu
