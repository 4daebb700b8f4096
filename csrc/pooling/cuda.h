// RoI pooling on the GPU. Neighbouring threads take neighbouring channels. In the backward pass a
// thread owns one step of one channel and gathers from the RoIs over it, so there are no atomics.
#pragma once

#include "cuda/line.h"
#include "pooling/cuda_bins.h"
#include "pooling/cuda_layout.h"

namespace fscal::gpu {

// Bins are counted over all RoIs.
template <class Bin, class T>
void pool(Pooling<T> pooling, Sequences<const T> features, T* pooled) {
  FSCAL_WORKSPACE(Bin, bins, pooling.count * pooling.bins);
  plan_bins(pooling, bins);
  const Coalesced<T> owner(features, pooling);
  const Sequences<const T> values = owner.view;
  fill(Sequences<T>{pooled, pooling.channels * pooling.bins, pooling.bins, 1}, pooling.count,
       pooling.channels, pooling.bins, [=] __device__(int64_t bin, int64_t channel) {
         return bins[bin].value(pooling, bin, values, channel);
       });
}

// Sums share(bin, channel, step, that bin's gradient) over the bins that may read each step.
template <class T, class Bin, class Share>
void gather_gradient(Pooling<T> pooling, const Bin* bins, const T* grad, Sequences<T> result, Share share) {
  const int64_t per_roi = pooling.bins, channels = pooling.channels, steps = pooling.steps;
  const Coalesced<T> upstream({grad, channels * per_roi, per_roi, 1}, pooling.count, channels, per_roi, true);
  const T* const grads = upstream.view.values;
  // The rows that each RoI covers, with the sequences laid end to end.
  FSCAL_WORKSPACE(Segment<double>, covered, pooling.count);
  for_each(pooling.count, [=] __device__(int64_t r) {
    const int64_t offset = bins[r * per_roi].batch * steps;
    covered[r] = {double(offset + bins[r * per_roi].steps.first),
                  double(offset + bins[(r + 1) * per_roi - 1].steps.last)};
  });
  const OwnedLine<double> owner(covered, nullptr, pooling.count);
  const Line<double> line = owner.view;
  FSCAL_WORKSPACE(Window, windows, pooling.batches * steps);
  for_each(pooling.batches * steps, [=] __device__(int64_t row) {
    windows[row] = line.within(line.group(0), {0, double(row), double(row + 1)});
  });
  fill(result, pooling.batches, channels, steps, [=] __device__(int64_t row, int64_t channel) {
    const int32_t step = int32_t(row % steps);
    const Window window = windows[row];
    // Most GPUs are slow at doubles, and those without a sign are in the same order as their bits.
    const int64_t bits_of_row = same_bits<int64_t>(double(row));
    T sum = 0;
    for (int32_t place = window.first; place < window.last; ++place) {
      if (same_bits<int64_t>(line.segments[place].end) <= bits_of_row) continue;
      const int64_t first = line.sources[place] * per_roi, last = first + per_roi;
      int64_t bin = first + first_where(0, int32_t(per_roi),
                                        [&](int32_t k) { return bins[first + k].steps.last > step; });
      for (; bin < last && bins[bin].steps.first <= step; ++bin)
        sum += share(bin, channel, step, grads[bin * channels + channel]);
    }
    return sum;
  });
}

template <class T>
void roi_pool_backward(Pooling<T> pooling, Sequences<const T> features, const T* grad, Sequences<T> result) {
  const int64_t channels = pooling.channels;
  FSCAL_WORKSPACE(MaximumBin<T>, bins, pooling.count * pooling.bins);
  FSCAL_WORKSPACE(int32_t, best_steps, (pooling.count * pooling.bins * channels));
  plan_bins(pooling, bins);
  const Coalesced<T> owner(features, pooling);
  const Sequences<const T> values = owner.view;
  for_each(pooling.count * pooling.bins * channels, [=] __device__(int64_t i) {
    T best;
    best_steps[i] = bins[i / channels].best_step(values, i % channels, best);
  });
  gather_gradient(pooling, bins, grad, result,
                  [=] __device__(int64_t bin, int64_t channel, int32_t step, T upstream) {
                    return best_steps[bin * channels + channel] == step ? upstream : T(0);
                  });
}

template <class T>
void roi_align_backward(Pooling<T> pooling, const T* grad, Sequences<T> result) {
  FSCAL_WORKSPACE(MeanBin<T>, bins, pooling.count * pooling.bins);
  plan_bins(pooling, bins);
  gather_gradient(pooling, bins, grad, result,
                  [=] __device__(int64_t bin, int64_t, int32_t step, T upstream) {
                    T sum = 0;
                    bins[bin].weigh(pooling, bin, [&](int32_t first, int32_t count, T weight) {
                      if (first <= step && step < first + count) sum = multiply_add(weight, upstream, sum);
                    });
                    return sum;
                  });
}

}  // namespace fscal::gpu
