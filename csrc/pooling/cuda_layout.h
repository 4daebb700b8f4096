// Pooling works across channels, but most tensors run along steps. Tiles in shared memory turn one
// order into the other, so that a warp's reads and its writes both fall in whole 32-byte segments.
#pragma once

#include "cuda/warp.h"

namespace fscal::gpu {

constexpr int kTileArea = 8 * kWarp;

template <class T>
struct TurningMemory {
  T tiles[2][2 * kTileArea];  // used in turn, which saves a barrier; rows are padded against bank conflicts
};

// Writes value(batch * steps + step, channel) everywhere. Neighbouring threads ask for neighbouring channels.
template <class T, class Value>
void fill(Sequences<T> to, int64_t batches, int64_t channels, int64_t steps, Value value) {
  int width = kWarp;
  while (width > 1 && width / 2 >= channels) width /= 2;
  const int height = kTileArea / width, pitch = width + greater(1, kWarp / height);
  const int64_t rows = batches * steps, across = divide_up(channels, width);
  const int64_t tiles = divide_up(rows, height) * across;
  run_blocks<kBlockSize, TurningMemory<T>>(tiles, [=] __device__(TurningMemory<T>& memory) {
    const bool turns = to.channel_stride != 1;
    int turn = 0;
    for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x, turn ^= 1) {
      const int64_t top = tile / across * height, left = tile % across * width;
      for (int i = threadIdx.x; i < kTileArea; i += kBlockSize) {
        const int y = i / width, x = i % width;
        if (top + y < rows && left + x < channels)
          memory.tiles[turn][y * pitch + x] = value(top + y, left + x);
      }
      if (turns) __syncthreads();
      for (int i = threadIdx.x; i < kTileArea; i += kBlockSize) {
        const int y = turns ? i % height : i / width, x = turns ? i / height : i % width;
        if (top + y < rows && left + x < channels)
          *to.at((top + y) / steps, left + x, (top + y) % steps) = memory.tiles[turn][y * pitch + x];
      }
    }
  });
}

// With the axes swapped, `fill` reads along steps and writes along channels.
template <class T>
void copy_channels_last(Sequences<const T> from, int64_t batches, int64_t channels, int64_t steps, T* to) {
  fill(Sequences<T>{to, channels * steps, channels, 1}, batches, steps, channels,
       [=] __device__(int64_t row, int64_t step) { return *from.at(row / channels, row % channels, step); });
}

// The sequences themselves if they are channels-last or not worth a copy, and otherwise a copy that is.
template <class T>
class Coalesced {
 public:
  Coalesced(Sequences<const T> from, int64_t batches, int64_t channels, int64_t steps, bool worth_a_copy)
      : copied_(from.channel_stride != 1 && worth_a_copy),
        copy_(copied_ ? batches * channels * steps : 0),
        view(copied_ ? Sequences<const T>{copy_.data(), channels * steps, 1, channels} : from) {
    if (copied_) copy_channels_last(from, batches, channels, steps, copy_.data());
  }

  // Features pay for a copy when there are enough bins.
  Coalesced(Sequences<const T> features, const Pooling<T>& pooling)
      : Coalesced(features, pooling.batches, pooling.channels, pooling.steps,
                  16 * pooling.count * pooling.bins >= pooling.batches * pooling.steps) {}

 private:
  const bool copied_;
  const Buffer<T> copy_;

 public:
  const Sequences<const T> view;
};

}  // namespace fscal::gpu
