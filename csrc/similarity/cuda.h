// The matching similarity and its gradient on the GPU.
#pragma once

#include "similarity/cuda_pairs.h"

namespace fscal::gpu {

template <class T>
void similarity(Matching<T> matching, T* scores) {
  for_each_pair(matching, [=] __device__(int64_t at, Pair<T> pair) {
    scores[at] = score_of(measures_of(pair), matching.distance_scale);
  });
}

// Adds the terms that the matrix products leave out. A warp owns each vector of either side.
template <class T>
void add_own_terms(Matching<T> matching, const Slopes<T>* slopes, T* grad_proposals, T* grad_supports) {
  const int64_t rows = matching.proposal_count, columns = matching.support_count,
                channels = matching.channels;
  for_each<kWarp>(rows + columns, [=] __device__(int64_t item) {
    const bool is_row = item < rows;
    const int64_t i = is_row ? item : item - rows, count = is_row ? columns : rows,
                  stride = is_row ? 1 : columns;
    const Slopes<T>* const pairs = slopes + (is_row ? i * columns : i);
    const T* const own = (is_row ? matching.proposals : matching.supports) + i * channels;
    const T* const others = is_row ? matching.supports : matching.proposals;
    T* const gradient = (is_row ? grad_proposals : grad_supports) + i * channels;
    T along_own = 0;
    const auto is_close = [&](int64_t j) {
      const Slopes<T> pair = pairs[j * stride];
      along_own += is_row ? pair.along_proposal : pair.along_support;
      return pair.along_difference != 0;
    };
    for_those(count, is_close, [&](int64_t j) {
      for (int64_t c = lane(); c < channels; c += kWarp)
        gradient[c] += pairs[j * stride].along_difference * (own[c] - others[j * channels + c]);
    });
    along_own = warp_sum(along_own);
    for (int64_t c = lane(); c < channels; c += kWarp) gradient[c] += along_own * own[c];
  });
}

template <class T>
void similarity_backward(Matching<T> matching, const T* grad, T* grad_proposals, T* grad_supports) {
  const int64_t rows = matching.proposal_count, columns = matching.support_count;
  FSCAL_WORKSPACE(Slopes<T>, slopes, (rows * columns));
  FSCAL_WORKSPACE(T, along_other, (rows * columns));
  for_each_pair(matching, [=] __device__(int64_t at, Pair<T> pair) {
    slopes[at] = slopes_of(grad[at], measures_of(pair), pair.is_close(), matching.distance_scale);
    along_other[at] = slopes[at].along_other;
  });
  const Matrix<T> weights{along_other, rows, columns};
  multiply<T>(weights, {matching.supports, columns, matching.channels}, grad_proposals);
  multiply<T>(weights.turned(), {matching.proposals, rows, matching.channels}, grad_supports);
  add_own_terms(matching, slopes, grad_proposals, grad_supports);
}

}  // namespace fscal::gpu
