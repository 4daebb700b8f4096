// What a device implements. Shapes are checked before a kernel runs; values are checked inside it.
#pragma once

#include "nms/rules.h"
#include "pooling/rules.h"
#include "similarity/rules.h"

namespace fscal {

// Segments, RoIs and steps are numbered in 32 bits; offsets into tensors are 64-bit.
constexpr int64_t kMostItems = int64_t(1) << 30;

template <class T>
struct Kernels {
  // Both return how many they chose, or `limit` when the selection is padded.
  int64_t (*nms)(Candidates<T>, T threshold, Selection<T>);
  int64_t (*soft_nms)(Candidates<T>, Decay<T>, Selection<T>);
  void (*vote_boundaries)(Segments<T> kept, Candidates<T> voters, T threshold, Segment<T>* voted);

  void (*segment_iou)(Segments<T> a, Segments<T> b, T* ious);
  void (*segment_iou_backward)(Segments<T> a, Segments<T> b, const T* grad, Segment<T>* grad_a,
                               Segment<T>* grad_b);

  void (*roi_pool)(Pooling<T>, Sequences<const T> features, T* pooled);
  void (*roi_pool_backward)(Pooling<T>, Sequences<const T> features, const T* grad, Sequences<T> result);
  void (*roi_align)(Pooling<T>, Sequences<const T> features, T* pooled);
  void (*roi_align_backward)(Pooling<T>, const T* grad, Sequences<T> result);

  void (*similarity)(Matching<T>, T* scores);
  void (*similarity_backward)(Matching<T>, const T* grad, T* grad_proposals, T* grad_supports);
};

struct Backend {
  Kernels<float> float32;
  Kernels<double> float64;

  template <class T>
  FSCAL_HD const Kernels<T>& of() const {
    if constexpr (sizeof(T) == 4) return float32;
    else return float64;
  }
};

}  // namespace fscal
