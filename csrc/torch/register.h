// Registers every operator for one device.
#pragma once

#include <pybind11/pybind11.h>
#include <torch/csrc/stable/library.h>

#include "iou/operators.h"
#include "nms/operators.h"
#include "pooling/operators.h"
#include "similarity/operators.h"

namespace fscal {

// torch 2.16 turns std::invalid_argument into RuntimeError, but every version passes on pybind11's errors.
template <auto Operator>
void boxed(StableIValue* stack, uint64_t inputs, uint64_t outputs) {
  try {
    TORCH_BOX(Operator)(stack, inputs, outputs);
  } catch (const std::invalid_argument& error) {
    throw pybind11::value_error(error.what());
  }
}

// Device(tensor) makes the tensor's device current while it lives, and offers kernels<T>().
template <class Device, class Library>
void register_operators(Library& library) {
  library.impl("nms", boxed<&NmsOperators<Device>::nms>);
  library.impl("nms.plain", boxed<&NmsOperators<Device>::plain_nms>);
  library.impl("soft_nms", boxed<&NmsOperators<Device>::soft_nms>);
  library.impl("vote_boundaries", boxed<&NmsOperators<Device>::vote_boundaries>);
  for (const std::string overload : {"", ".no_grad"}) {
    library.impl(("segment_iou" + overload).c_str(), boxed<&IouOperators<Device>::forward>);
    library.impl(("roi_pool" + overload).c_str(), boxed<&PoolingOperators<Device>::roi_pool>);
    library.impl(("roi_align" + overload).c_str(), boxed<&PoolingOperators<Device>::roi_align>);
    library.impl(("matching_similarity" + overload).c_str(), boxed<&SimilarityOperators<Device>::forward>);
  }
  library.impl("segment_iou_backward", boxed<&IouOperators<Device>::backward>);
  library.impl("roi_pool_backward", boxed<&PoolingOperators<Device>::roi_pool_backward>);
  library.impl("roi_align_backward", boxed<&PoolingOperators<Device>::roi_align_backward>);
  library.impl("matching_similarity_backward", boxed<&SimilarityOperators<Device>::backward>);
}

}  // namespace fscal
