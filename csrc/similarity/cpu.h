// The matching similarity and its gradient on the CPU.
#pragma once

#include "similarity/cpu_pairs.h"

namespace fscal::FSCAL_ISA {

template <class T>
void similarity(Matching<T> matching, T* scores) {
  cpu::prefer_huge_pages(scores, matching.proposal_count * matching.support_count * sizeof(T));
  for_each_pair(matching, [=](int64_t at, int64_t count, const Measures<Vec<T>>& pairs, Ints<T>) {
    store_up_to(scores + at, score_of(pairs, matching.distance_scale), count);
  });
}

// The proposals or the supports. Their pairs lie `stride` apart in the [proposals, supports] matrix.
template <class T>
struct Side {
  const T* vectors;
  int64_t count, stride;
};

// result[i] = own_weights[i] · own[i] + the sum over j of weights(i, j) · other[j].
template <class T>
struct Mixture {
  static constexpr int W = kLanes<T>, K = FSCAL_VECTOR_BYTES == 64 ? 4 : 2, kRows = 4;
  static constexpr int64_t kBlock = 64;  // vectors of either side that stay in the cache together

  Side<T> own, other;
  int64_t channels;
  const T *own_weights, *weights;
  T* result;

  void compute() const {
    const int64_t tiles = divide_up(channels, K * W), tasks = divide_up(own.count, kBlock) * tiles;
    cpu::prefer_huge_pages(result, own.count * channels * sizeof(T));
    const int threads = threads_for(0.2 * own.count * (other.count + 8) * tiles * K);
    for_each_slice(tasks, 1, threads, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task)
        for (int64_t first = 0; first == 0 || first < other.count; first += kBlock)
          add_block(*this, task / tiles * kBlock, first, task % tiles * K * W);
    });
  }

  // Takes a copy of the mixture, which its stores cannot alias.
  static void add_block(const Mixture m, int64_t first_own, int64_t first_other, int64_t channel) {
    const int64_t height = lesser(kBlock, m.own.count - first_own),
                  depth = lesser(kBlock, m.other.count - first_other);
    const int64_t width = m.channels - channel;
    // Compact copies: rows a power of two apart would evict each other from the cache.
    Vec<T> others[kBlock][K];
    T weights[kBlock * kBlock];
    for (int64_t j = 0; j < depth; ++j)
      FSCAL_UNROLLED(k, K)
        others[j][k] =
            load_up_to(m.other.vectors + (first_other + j) * m.channels + channel + k * W, width - k * W);
    const bool by_own = m.other.stride == 1;
    const int64_t lines = by_own ? height : depth, length = by_own ? depth : height;
    const T* const corner = m.weights + first_own * m.own.stride + first_other * m.other.stride;
    for (int64_t line = 0; line < lines; ++line)
      for (int64_t i = 0; i < length; i += W)
        store(weights + line * kBlock + i,
              load_up_to(corner + line * (by_own ? m.own : m.other).stride + i, length - i));
    const int64_t own_step = by_own ? kBlock : 1, other_step = by_own ? 1 : kBlock;

    const int64_t offset = first_own * m.channels + channel;
    const T* const start = (first_other ? m.result : m.own.vectors) + offset;
    for (int64_t top = 0; top < height; top += kRows) {
      Vec<T> sums[kRows][K];
      int64_t rows[kRows];
      FSCAL_UNROLLED(i, kRows) {
        rows[i] = lesser(top + i, height - 1);
        const T scale = first_other ? 1 : m.own_weights[first_own + rows[i]];
        FSCAL_UNROLLED(k, K)
          sums[i][k] = load_up_to(start + rows[i] * m.channels + k * W, width - k * W) * scale;
      }
      for (int64_t j = 0; j < depth; ++j)
        FSCAL_UNROLLED(i, kRows) {
          const Vec<T> weight = splat(weights[rows[i] * own_step + j * other_step]);
          FSCAL_UNROLLED(k, K) sums[i][k] = multiply_add(weight, others[j][k], sums[i][k]);
        }
      FSCAL_UNROLLED(i, kRows)
        FSCAL_UNROLLED(k, K)
          store_up_to(m.result + offset + rows[i] * m.channels + k * W, sums[i][k], width - k * W);
    }
  }
};

template <class T>
void similarity_backward(Matching<T> matching, const T* grad, T* grad_proposals, T* grad_supports) {
  const int64_t rows = matching.proposal_count, columns = matching.support_count,
                channels = matching.channels;
  const Buffer<T> weights(rows * columns), close(rows * columns), by_row(rows * columns),
      by_column(rows * columns);
  std::atomic<bool> any_close{false};
  for_each_pair(matching, [&](int64_t at, int64_t count, const Measures<Vec<T>>& pairs, Ints<T> is_close) {
    const auto slopes = slopes_of(load_up_to(grad + at, count), pairs, is_close, matching.distance_scale);
    if (lanes_where(is_close)) any_close.store(true, std::memory_order_relaxed);
    store_up_to(close + at, slopes.along_difference, count);
    store_up_to(weights + at, slopes.along_other, count);
    store_up_to(by_row + at, slopes.along_proposal, count);
    store_up_to(by_column + at, slopes.along_support, count);
  });
  const Buffer<T> row_sums(rows), column_sums(columns);
  for (int64_t j = 0; j < columns; j += kLanes<T>) store(column_sums + j, Vec<T>{});
  for (int64_t i = 0; i < rows; ++i) {
    Vec<T> sum{};
    for (int64_t j = 0; j < columns; j += kLanes<T>) {
      sum += load_up_to(by_row + i * columns + j, columns - j);
      store(column_sums + j, load(column_sums + j) + load_up_to(by_column + i * columns + j, columns - j));
    }
    row_sums[i] = sum_of(sum);
  }
  const Side<T> proposals{matching.proposals, rows, columns}, supports{matching.supports, columns, 1};
  Mixture<T>{proposals, supports, channels, row_sums, weights, grad_proposals}.compute();
  Mixture<T>{supports, proposals, channels, column_sums, weights, grad_supports}.compute();
  for (int64_t pair = 0; any_close && pair < rows * columns; ++pair) {
    const int64_t row = pair / columns * channels, column = pair % columns * channels;
    const T slope = close[pair];
    for (int64_t c = 0; slope != 0 && c < channels; ++c) {
      const T step = slope * (proposals.vectors[row + c] - supports.vectors[column + c]);
      grad_proposals[row + c] += step;
      grad_supports[column + c] -= step;
    }
  }
}

}  // namespace fscal::FSCAL_ISA
