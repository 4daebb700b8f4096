// Pooling works across channels, but most tensors run along steps. Tiles in shared memory turn one
// order into the other, so that a warp's reads and its writes both fall in whole 32-byte segments.
#pragma once

#include "cuda/warp.h"

namespace fscal::gpu {

// Writes everywhere what compute(batch * steps + step, channels, values) leaves in `values`.
// Neighbouring threads ask for neighbouring channels, and each for several, which share one bin's geometry.
template <class T, class Compute>
void fill(Sequences<T> to, int64_t batches, int64_t channels, int64_t steps, Compute compute) {
  int width = kWarp;
  while (width > 1 && width / 2 * kEach >= channels) width /= 2;
  // Rows are padded against bank conflicts.
  const int height = kBlockSize / width, pitch = kEach * width + greater(1, kWarp / height);
  const int64_t rows = batches * steps, across = divide_up(channels, kEach * width);
  const int64_t tiles = divide_up(rows, height) * across;
  using Tile = T[(kEach + 1) * kBlockSize];
  run_blocks<kBlockSize, Tile>(tiles, [=] __device__(Tile& memory) {
    for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      const int64_t top = tile / across * height, left = tile % across * kEach * width;
      int y = threadIdx.x / width, x = threadIdx.x % width;
      Each<int64_t> own;
      Each<T> values;
      FSCAL_EACH(k) own[k] = lesser(left + x + k * width, channels - 1);
      compute(lesser(top + y, rows - 1), own, values);
      if (to.channel_stride != 1) {
        __syncthreads();
        FSCAL_EACH(k) memory[y * pitch + x + k * width] = values[k];
        __syncthreads();
        y = threadIdx.x % height, x = threadIdx.x / height;
        FSCAL_EACH(k) values[k] = memory[y * pitch + x + k * width];
      }
      if (top + y >= rows) continue;
      T* const row = to.at((top + y) / steps, 0, (top + y) % steps);
      FSCAL_EACH(k)
        if (const int64_t channel = left + x + k * width; channel < channels)
          row[channel * to.channel_stride] = values[k];
    }
  });
}

// With the axes swapped, `fill` reads along steps and writes along channels.
template <class T>
void copy_channels_last(Sequences<const T> from, int64_t batches, int64_t channels, int64_t steps, T* to) {
  fill(Sequences<T>{to, channels * steps, channels, 1}, batches, steps, channels,
       [=] __device__(int64_t row, const Each<int64_t>& own, Each<T>& values) {
         FSCAL_EACH(k) values[k] = *from.at(row / channels, row % channels, own[k]);
       });
}

// The features themselves if they are channels-last or have too few bins to pay for a copy that is.
template <class T>
class Coalesced {
 public:
  Coalesced(Sequences<const T> from, const Pooling<T>& p)
      : copied_(from.channel_stride != 1 && 16 * p.count * p.bins >= p.batches * p.steps),
        copy_(copied_ ? p.batches * p.channels * p.steps : 0),
        view(copied_ ? Sequences<const T>{copy_.data(), p.channels * p.steps, 1, p.channels} : from) {
    if (copied_) copy_channels_last(from, p.batches, p.channels, p.steps, copy_.data());
  }

 private:
  const bool copied_;
  const Buffer<T> copy_;

 public:
  const Sequences<const T> view;
};

}  // namespace fscal::gpu
