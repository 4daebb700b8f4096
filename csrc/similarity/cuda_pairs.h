// Dot products and distances on the GPU: a warp for each pair, or a matrix product where pairs are many.
#pragma once

#include "cuda/warp.h"

namespace fscal::gpu {

template <class T>
struct Pair {
  T dot, proposal_square, support_square, squared_distance;
  __device__ bool is_close() const {
    return has_cancelled<T>(squared_distance, proposal_square + support_square);
  }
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
#pragma unroll 8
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

template <class T>
__device__ Pair<T> pair_from(const Matching<T>& matching, int64_t row, int64_t column, T dot,
                             const T* squares) {
  const T own = squares[row], other = squares[matching.proposal_count + column];
  Pair<T> pair{dot, own, other, own + other - 2 * dot};
  if (!pair.is_close()) return pair;
  pair.squared_distance = 0;
  for (int64_t c = 0; c < matching.channels; ++c) {
    const T difference =
        matching.proposals[row * matching.channels + c] - matching.supports[column * matching.channels + c];
    pair.squared_distance = multiply_add(difference, difference, pair.squared_distance);
  }
  return pair;
}

template <class T, class Use>
void pairs_by_product(Matching<T> matching, Use use) {
  const int64_t rows = matching.proposal_count, columns = matching.support_count,
                channels = matching.channels;
  FSCAL_WORKSPACE(T, squares, rows + columns);
  for_each<kWarp>(rows + columns, [=] __device__(int64_t i) {
    const T* const vector =
        i < rows ? matching.proposals + i * channels : matching.supports + (i - rows) * channels;
    T sum = 0;
#pragma unroll 8
    for (int64_t c = lane(); c < channels; c += kWarp) sum = multiply_add(vector[c], vector[c], sum);
    sum = warp_sum(sum);
    if (lane() == 0) squares[i] = sum;
  });
  FSCAL_WORKSPACE(T, dots, (rows * columns));
  multiply<T>({matching.proposals, rows, channels}, Matrix<T>{matching.supports, columns, channels}.turned(),
              dots);
  for_each(rows * columns, [=] __device__(int64_t at) {
    use(at, pair_from(matching, at / columns, at % columns, dots[at], squares));
  });
}

// Calls use(offset in the [proposals, supports] matrix, pair) on one thread for each pair.
template <class T, class Use>
void for_each_pair(Matching<T> matching, Use use) {
  // Apart from its channels, a pair costs a warp about as much as 512 of them.
  const double work = double(matching.proposal_count * matching.support_count) * (matching.channels + 512);
  if (work > 512 * kBlockSize * kBlockSize) pairs_by_product(matching, use);
  else pairs_by_warp(matching, use);
}

}  // namespace fscal::gpu
