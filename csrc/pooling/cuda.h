// RoI pooling on the GPU. Neighbouring threads take neighbouring channels. In the backward pass a
// block owns a tile of the gradient and gathers from the RoIs over it, so there are no atomics.
#pragma once

#include "cuda/line.h"
#include "pooling/cuda_bins.h"

namespace fscal::gpu {

// Bins are counted over all RoIs.
template <class Bin, class T>
void pool(Pooling<T> pooling, Sequences<const T> features, T* pooled) {
  FSCAL_WORKSPACE(Bin, bins, pooling.count * pooling.bins);
  plan_bins(pooling, bins);
  const Coalesced<T> owner(features, pooling);
  const Sequences<const T> values = owner.view;
  fill(Sequences<T>{pooled, pooling.channels * pooling.bins, pooling.bins, 1}, pooling.count,
       pooling.channels, pooling.bins,
       [=] __device__(int64_t bin, const Each<int64_t>& own, Each<T>& results) {
         bins[bin].pool(pooling, bin, values, own, results);
       });
}

// Rows are the steps of all sequences, laid end to end.
constexpr int kTileRows = 16, kWarps = kBlockSize / kWarp;

template <class T>
struct GradientMemory {
  T sums[kWarps][kTileRows][kWarp + 1];  // a tile for each warp; the spare column avoids bank conflicts
};

// Calls spread(bin, channel, the bin's gradient, add) for the bins that may read each tile.
// add(first step, step count, share) then adds to the gradient of the features.
template <class T, class Bin, class Spread>
void gather_gradient(Pooling<T> pooling, const Bin* bins, const T* grad, Sequences<T> result, Spread spread) {
  const int64_t per_roi = pooling.bins, channels = pooling.channels, steps = pooling.steps;
  const int64_t rows = pooling.batches * steps, down = divide_up(rows, kTileRows),
                across = divide_up(channels, kWarp);
  // A tile can test a few thousand RoIs sooner than they can be sorted.
  const int64_t sorted = pooling.count > 16 * kBlockSize ? pooling.count : 0;
  FSCAL_WORKSPACE(Segment<double>, covered, sorted);
  for_each(sorted, [=] __device__(int64_t r) {
    const int64_t offset = bins[r * per_roi].batch * steps;
    covered[r] = {double(offset + bins[r * per_roi].steps.first),
                  double(offset + bins[(r + 1) * per_roi - 1].steps.last)};
  });
  const OwnedLine<double> owner(covered, nullptr, sorted);
  const Line<double> line = owner.view;
  FSCAL_WORKSPACE(Window, windows, sorted ? down : 0);
  for_each(sorted ? down : 0, [=] __device__(int64_t y) {
    windows[y] = line.within(line.group(0), {0, double((y + 1) * kTileRows), double(y * kTileRows)});
  });
  run_blocks<kBlockSize, GradientMemory<T>>(down * across, [=] __device__(GradientMemory<T>& memory) {
    for (int64_t tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
      const int64_t top = tile / across * kTileRows, left = tile % across * kWarp;
      const int64_t channel = lesser(left + lane(), channels - 1);
      const Window window = sorted ? windows[tile / across] : Window{0, int32_t(pooling.count)};
      const auto roi_at = [&](int64_t i) -> int64_t {
        const int64_t place = window.first + warp() + i * kWarps;
        return sorted ? line.sources[place] : place;
      };
      const auto meets_tile = [&](const Bin& first, const Bin& last) {
        const int64_t offset = first.batch * steps - top;
        return (offset + first.steps.first < kTileRows) & (offset + last.steps.last > 0);
      };
      auto& sums = memory.sums[warp()];
      for (auto& row : sums) row[lane()] = 0;
      const auto gather = [&](int64_t i) {
        const int64_t r = roi_at(i);
        const Bin* const own = bins + r * per_roi;
        const int32_t top_step = int32_t(top - own->batch * steps);
        const auto add = [&](int32_t first, int32_t count, T share) {
          for (int y = greater(first - top_step, 0); y < lesser(first + count - top_step, +kTileRows); ++y)
            sums[y][lane()] += share;
        };
        for_those(
            per_roi, [&](int64_t k) { return meets_tile(own[k], own[k]); },
            [&](int64_t k) {
              spread(r * per_roi + k, channel, grad[(r * channels + channel) * per_roi + k], add);
            });
      };
      for_those(
          divide_up(window.last - window.first - warp(), kWarps),
          [&](int64_t i) {
            return meets_tile(bins[roi_at(i) * per_roi], bins[(roi_at(i) + 1) * per_roi - 1]);
          },
          gather);
      __syncthreads();
      for (int i = threadIdx.x; i < kTileRows * kWarp; i += kBlockSize) {
        const bool turns = result.channel_stride != 1;
        const int y = turns ? i % kTileRows : i / kWarp, x = turns ? i / kTileRows : i % kWarp;
        T sum = 0;
        for (const auto& part : memory.sums) sum += part[y][x];
        if (top + y < rows && left + x < channels)
          *result.at((top + y) / steps, left + x, (top + y) % steps) = sum;
      }
      __syncthreads();
    }
  });
}

template <class T>
void roi_pool_backward(Pooling<T> pooling, Sequences<const T> features, const T* grad, Sequences<T> result) {
  const int64_t channels = pooling.channels, count = pooling.count * pooling.bins;
  FSCAL_WORKSPACE(MaximumBin<T>, bins, count);
  FSCAL_WORKSPACE(int32_t, best_steps, (count * channels));
  plan_bins(pooling, bins);
  const Coalesced<T> owner(features, pooling);
  const Sequences<const T> values = owner.view;
  fill(Sequences<int32_t>{best_steps, channels, 1, 0}, count, channels, 1,
       [=] __device__(int64_t bin, const Each<int64_t>& own, Each<int32_t>& steps) {
         Each<T> best;
         bins[bin].find(values, own, best, steps);
       });
  gather_gradient(pooling, bins, grad, result,
                  [=] __device__(int64_t bin, int64_t channel, T upstream, auto add) {
                    const int32_t step = best_steps[bin * channels + channel];
                    add(step, step >= 0, upstream);
                  });
}

template <class T>
void roi_align_backward(Pooling<T> pooling, const T* grad, Sequences<T> result) {
  FSCAL_WORKSPACE(MeanBin<T>, bins, pooling.count * pooling.bins);
  plan_bins(pooling, bins);
  gather_gradient(pooling, bins, grad, result, [=] __device__(int64_t bin, int64_t, T upstream, auto add) {
    bins[bin].weigh(pooling, bin,
                    [&](int32_t first, int32_t count, T weight) { add(first, count, weight * upstream); });
  });
}

}  // namespace fscal::gpu
