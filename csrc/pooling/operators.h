// Checks and allocation of the pooling operators, for any device.
#pragma once

#include "torch/tensors.h"

namespace fscal {

template <class Device>
class PoolingOperators {
 public:
  static Tensor roi_pool(Tensor features, Tensor rois, int64_t bins) {
    return forward(features, rois, bins, std::nullopt);
  }

  static Tensor roi_align(Tensor features, Tensor rois, int64_t bins, int64_t sampling_ratio) {
    return forward(features, rois, bins, sampling_ratio);
  }

  static Tensor roi_pool_backward(Tensor grad, Tensor features, Tensor rois, bool channels_last) {
    require(grad.dim() == 3 && features.dim() == 3, "the gradient and features must have three axes");
    require_same_device(grad, features);
    const Shape shape{features.size(0), features.size(1), features.size(2)};
    return backward(grad, rois, shape, 0, channels_last,
                    [&](auto zero, const auto& kernels, auto pooling, auto upstream, auto result) {
                      using T = decltype(zero);
                      const Tensor values = converted(features, kType<T>);
                      kernels.roi_pool_backward(pooling, sequences(values, read<T>(values)), upstream,
                                                result);
                    });
  }

  static Tensor roi_align_backward(Tensor grad, Tensor rois, int64_t batches, int64_t steps,
                                   int64_t sampling_ratio, bool channels_last) {
    require(grad.dim() == 3 && batches >= 0 && steps >= 0,
            "the gradient must have three axes, and sizes no sign");
    return backward(grad, rois, {batches, grad.size(1), steps}, sampling_ratio, channels_last,
                    [](auto, const auto& kernels, auto pooling, auto upstream, auto result) {
                      kernels.roi_align_backward(pooling, upstream, result);
                    });
  }

 private:
  static constexpr int64_t kMostSamples = 1024, kMostBins = 1 << 20;

  template <class T>
  static Sequences<T> sequences(const Tensor& tensor, T* values) {
    const auto strides = tensor.strides();
    return {values, strides[0], strides[1], strides[2]};
  }

  // `like` gives the result its type and device; `shape` is the features'.
  template <class Run>
  static Tensor with_pooling(const Tensor& like, const Tensor& rois, Shape shape, int64_t bins,
                             int64_t sampling_ratio, const Run& run) {
    const int64_t batches = shape.begin()[0], channels = shape.begin()[1], steps = shape.begin()[2];
    require(has_shape(rois, {-1, 3}), "rois must have shape [R, 3], not ", rois);
    require(bins >= 1 && bins <= kMostBins, "bins must be from 1 to ", kMostBins, ", not ", bins);
    require(sampling_ratio >= 0 && sampling_ratio <= kMostSamples, "sampling_ratio must be from 0 to ",
            kMostSamples, ", not ", sampling_ratio);
    require(greater(greater(batches, steps), rois.size(0)) <= kMostItems, "at most ", kMostItems,
            " sequences, steps and RoIs are supported");
    require_same_device(like, rois);
    const Device device(like);
    const ScalarType type = floating_type(like, "features");
    return converted(in_precision(type, floating_type(rois, "rois"),
                                  [&](auto zero) {
                                    using T = decltype(zero);
                                    const Tensor bounds = dense<T>(rois);
                                    const Pooling<T> pooling{
                                        read<Roi<T>>(bounds), rois.size(0), batches, channels, steps, bins,
                                        sampling_ratio};
                                    return run(zero, device.template kernels<T>(), pooling);
                                  }),
                     type);
  }

  // Takes maxima when there is no sampling ratio.
  static Tensor forward(const Tensor& features, const Tensor& rois, int64_t bins,
                        std::optional<int64_t> sampling_ratio) {
    require(features.dim() == 3, "features must have shape [B, C, T], not ", features);
    const Shape shape{features.size(0), features.size(1), features.size(2)};
    return with_pooling(features, rois, shape, bins, sampling_ratio.value_or(0),
                        [&](auto zero, const auto& kernels, auto pooling) {
                          using T = decltype(zero);
                          const Tensor values = converted(features, kType<T>);
                          const Tensor pooled =
                              allocate<T>(features, {pooling.count, pooling.channels, bins});
                          (sampling_ratio ? kernels.roi_align : kernels.roi_pool)(
                              pooling, sequences(values, read<T>(values)), write<T>(pooled));
                          return pooled;
                        });
  }

  template <class Run>
  static Tensor backward(const Tensor& grad, const Tensor& rois, Shape shape, int64_t sampling_ratio,
                         bool channels_last, const Run& run) {
    return with_pooling(
        grad, rois, shape, grad.size(2), sampling_ratio, [&](auto zero, const auto& kernels, auto pooling) {
          using T = decltype(zero);
          const Tensor upstream =
              dense_gradient<T>(grad, rois, {pooling.count, pooling.channels, pooling.bins});
          const int64_t transposed[] = {pooling.channels * pooling.steps, 1, pooling.channels};
          const Tensor result = allocate<T>(grad, shape, channels_last ? transposed : nullptr);
          run(zero, kernels, pooling, read<T>(upstream), sequences(result, write<T>(result)));
          return result;
        });
  }
};

}  // namespace fscal
