// roi_align's bins, as weighted sums of rows of a span's table. Unlike prefix sums, the table's
// rows lose no precision on long sequences, and a NaN stays in the bins that read it.
#pragma once

#include "pooling/cpu_layout.h"
#include "pooling/cpu_spans.h"

namespace fscal::FSCAL_ISA {

template <class T>
class Mean {
 public:
  static constexpr bool kBackwardReadsFeatures = false;
  static Spans<T> spans_of(const Pooling<T>& pooling) {
    return {pooling, kSampleMargin, pooling.sampling_ratio ? 0 : 4};
  }

  Mean(const Pooling<T>& pooling, const Span span, const int32_t* order)
      : capacity_(4 * (span.last_roi - span.first_roi) * pooling.bins + 64),
        firsts_((span.last_roi - span.first_roi) * pooling.bins + 1),
        taps_(capacity_) {
    int64_t* firsts = firsts_;
    *firsts = 0;
    for (int64_t i = span.first_roi; i < span.last_roi; ++i, firsts += pooling.bins) {
      const Samples samples(pooling.rois[order[i]].bounds, pooling);
      for (list_taps(samples, span, pooling.bins, firsts); firsts[pooling.bins] > capacity_;) {
        Buffer<Tap> larger(capacity_ = 2 * firsts[pooling.bins]);
        std::memcpy(larger, taps_, firsts[0] * sizeof(Tap));
        taps_ = std::move(larger);
        list_taps(samples, span, pooling.bins, firsts);
      }
    }
  }

  static FSCAL_HD Vec<T> combine(Vec<T> earlier, Vec<T> later) { return earlier + later; }

  static FSCAL_HD void split(Vec<T> grad, Vec<T>, Vec<T>, Vec<T>& to_earlier, Vec<T>& to_later) {
    to_earlier += grad;
    to_later += grad;
  }

  template <int K>
  FSCAL_HD void gather(int64_t bin, Table<const T> table, Row<T, K>& result) const {
    Vec<T> sums[K] = {};
    for (const Tap *tap = taps_ + firsts_[bin], *last = taps_ + firsts_[bin + 1]; tap < last; ++tap)
      FSCAL_UNROLLED(k, K) sums[k] = multiply_add(splat(tap->weight), table.get(tap->row, k), sums[k]);
    FSCAL_UNROLLED(k, K) result.parts[k] = sums[k];
  }

  template <int K>
  FSCAL_HD void scatter(int64_t bin, Table<const T>, const Row<T, K>& grad, Table<T> grads) const {
    Vec<T> parts[K];
    FSCAL_UNROLLED(k, K) parts[k] = grad.parts[k];
    for (const Tap *next = taps_ + firsts_[bin], *last = taps_ + firsts_[bin + 1]; next < last; ++next) {
      const Tap tap = *next;
      FSCAL_UNROLLED(k, K)
        grads.set(tap.row, k, multiply_add(splat(tap.weight), parts[k], grads.get(tap.row, k)));
    }
  }

 private:
  struct Tap {
    int32_t row;
    T weight;
  };

  // Taps past the capacity are only counted: a call to grow would keep this loop out of registers.
  __attribute__((noinline)) void list_taps(const Samples samples, const Span span, int64_t bins,
                                           int64_t* firsts) {
    Tap* const taps = taps_;
    const int64_t spare = capacity_;
    for (int64_t bin = 0, count = firsts[0]; bin < bins; firsts[++bin] = count) {
      int32_t previous = -1;
      T total = 0;
      samples.weigh(bin, [&](int32_t step, int32_t steps, double weight) __attribute__((always_inline)) {
        if (steps == 1) {
          // Neighbouring samples share a step, which is then read once.
          const int32_t row = span.row(0, step);
          count += row != previous;
          total = total * T(row == previous) + T(weight);
          taps[lesser(count - 1, spare)] = {previous = row, total};
          return;
        }
        for (int level; steps > 0; step += 1 << level, steps -= 1 << level) {
          level = lesser(span.levels, bit_width(steps) - 1);
          taps[lesser(count++, spare)] = {previous = span.row(level, step), total = T(weight)};
        }
      });
    }
  }

  int64_t capacity_;
  Buffer<int64_t> firsts_;
  Buffer<Tap> taps_;
};

}  // namespace fscal::FSCAL_ISA
