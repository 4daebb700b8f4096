// Dot products and distances on the GPU: a warp for each pair where pairs are few, tiles where they are many.
#pragma once

#include "cuda/warp.h"

namespace fscal::gpu {

template <class T>
struct Pair {
  T dot, proposal_square, support_square, squared_distance;
};

template <class T>
__device__ Measures<T> measures_of(Pair<T> pair) {
  return {pair.dot, inverse_norm(pair.proposal_square), inverse_norm(pair.support_square),
          square_root(pair.squared_distance)};
}

template <class T, class Use>
void pairs_by_warp(Matching<T> matching, Use use) {
  for_each<kWarp>(matching.proposal_count * matching.support_count, [=] __device__(int64_t at) {
    const T* const proposal = matching.proposals + at / matching.support_count * matching.channels;
    const T* const support = matching.supports + at % matching.support_count * matching.channels;
    Pair<T> sums{0, 0, 0, 0};
    for (int64_t c = lane(); c < matching.channels; c += kWarp) {
      const T p = proposal[c], s = support[c];
      sums = {multiply_add(p, s, sums.dot), multiply_add(p, p, sums.proposal_square),
              multiply_add(s, s, sums.support_square), multiply_add(p - s, p - s, sums.squared_distance)};
    }
    sums = {warp_sum(sums.dot), warp_sum(sums.proposal_square), warp_sum(sums.support_square),
            warp_sum(sums.squared_distance)};
    if (lane() == 0) use(at, sums);
  });
}

// A block takes kTileRows × kTileColumns pairs, and each thread kEach × kEach of them.
constexpr int kEach = 4, kAcross = 16, kDown = kBlockSize / kAcross, kDepth = 16;
constexpr int kTileRows = kEach * kDown, kTileColumns = kEach * kAcross;

template <class T>
struct TileMemory {
  T proposals[kTileRows][kDepth + 1],
      supports[kTileColumns][kDepth + 1];  // the spare column avoids bank conflicts
};

template <class T, int Rows>
__device__ void load_tile(T (&tile)[Rows][kDepth + 1], const T* vectors, int64_t first, int64_t count,
                          int64_t channel, int64_t channels) {
  for (int i = threadIdx.x; i < Rows * kDepth; i += kBlockSize) {
    const int64_t row = first + i / kDepth, c = channel + i % kDepth;
    tile[i / kDepth][i % kDepth] = row < count && c < channels ? vectors[row * channels + c] : 0;
  }
}

template <class T>
__device__ Pair<T> pair_from(const Matching<T>& matching, int64_t row, int64_t column, T dot,
                             const T* squares) {
  const T own = squares[row], other = squares[matching.proposal_count + column];
  Pair<T> pair{dot, own, other, own + other - 2 * dot};
  if (!has_cancelled<T>(pair.squared_distance, own + other)) return pair;
  pair.squared_distance = 0;
  for (int64_t c = 0; c < matching.channels; ++c) {
    const T difference =
        matching.proposals[row * matching.channels + c] - matching.supports[column * matching.channels + c];
    pair.squared_distance = multiply_add(difference, difference, pair.squared_distance);
  }
  return pair;
}

template <class T, class Use>
void pairs_by_tile(Matching<T> matching, Use use) {
  const int64_t rows = matching.proposal_count, columns = matching.support_count,
                channels = matching.channels;
  FSCAL_WORKSPACE(T, squares, rows + columns);
  for_each<kWarp>(rows + columns, [=] __device__(int64_t i) {
    const T* const vector =
        i < rows ? matching.proposals + i * channels : matching.supports + (i - rows) * channels;
    T sum = 0;
    for (int64_t c = lane(); c < channels; c += kWarp) sum = multiply_add(vector[c], vector[c], sum);
    sum = warp_sum(sum);
    if (lane() == 0) squares[i] = sum;
  });
  const int64_t across = divide_up(columns, kTileColumns), tiles = divide_up(rows, kTileRows) * across;
  run_blocks<kBlockSize, TileMemory<T>>(tiles, [=] __device__(TileMemory<T>& memory) {
    const int y = threadIdx.x / kAcross, x = threadIdx.x % kAcross;
    for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      const int64_t top = tile / across * kTileRows, left = tile % across * kTileColumns;
      T dots[kEach * kEach] = {};
      for (int64_t channel = 0; channel < channels; channel += kDepth) {
        load_tile(memory.proposals, matching.proposals, top, rows, channel, channels);
        load_tile(memory.supports, matching.supports, left, columns, channel, channels);
        __syncthreads();
        for (int c = 0; c < kDepth; ++c)
          for (int k = 0; k < kEach * kEach; ++k)
            dots[k] = multiply_add(memory.proposals[y + k / kEach * kDown][c],
                                   memory.supports[x + k % kEach * kAcross][c], dots[k]);
        __syncthreads();
      }
#pragma unroll  // or `dots` is indexed at run time, and lives in local memory
      for (int k = 0; k < kEach * kEach; ++k) {
        const int64_t row = top + y + k / kEach * kDown, column = left + x + k % kEach * kAcross;
        if (row < rows && column < columns)
          use(row * columns + column, pair_from(matching, row, column, dots[k], squares));
      }
    }
  });
}

// Calls use(offset in the [proposals, supports] matrix, pair) on one thread for each pair.
template <class T, class Use>
void for_each_pair(Matching<T> matching, Use use) {
  const bool fills_tiles =
      lesser(matching.proposal_count, matching.support_count) >= kAcross &&
      matching.proposal_count * matching.support_count >= kTileRows * kTileColumns * kBlockSize / 16;
  fills_tiles ? pairs_by_tile(matching, use) : pairs_by_warp(matching, use);
}

}  // namespace fscal::gpu
