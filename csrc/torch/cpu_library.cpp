// The operators' schemas and their CPU implementations.
#include "cpu/instruction_sets.h"
#include "cpu/runtime.h"
#include "torch/register.h"

namespace fscal::cpu {

int thread_count() { return int(torch::stable::get_num_threads()); }

void run_in_parallel(int64_t count, void (*work)(int64_t, int64_t, void*), void* context) {
  TORCH_ERROR_CODE_CHECK(torch_parallel_for(0, count, 1, work, context));
}

struct Device {
  explicit Device(const Tensor&) {}

  template <class T>
  const Kernels<T>& kernels() const {
    return instruction_set().backend->of<T>();
  }
};

STABLE_TORCH_LIBRARY(fscal, library) {
  library.def(
      "nms(Tensor segments, Tensor scores, Tensor? groups, float iou_threshold, int? max_output, bool "
      "padded) -> Tensor");
  // Passing the three other arguments takes a tenth of a call with 300 segments.
  library.def("nms.plain(Tensor segments, Tensor scores, float iou_threshold) -> Tensor");
  library.def(
      "soft_nms(Tensor segments, Tensor scores, Tensor? groups, bool linear, float sigma, float "
      "iou_threshold,"
      " float min_score, int? max_output, bool padded) -> (Tensor, Tensor)");
  library.def("vote_boundaries(Tensor kept, Tensor segments, Tensor scores, float iou_threshold) -> Tensor");
  // The no_grad overloads have no autograd formula, whose Python dispatch costs more than a small kernel.
  for (const std::string overload : {"", ".no_grad"}) {
    library.def(("segment_iou" + overload + "(Tensor a, Tensor b) -> Tensor").c_str());
    library.def(("roi_pool" + overload + "(Tensor features, Tensor rois, int bins) -> Tensor").c_str());
    library.def(
        ("roi_align" + overload + "(Tensor features, Tensor rois, int bins, int sampling_ratio) -> Tensor")
            .c_str());
    library.def(("matching_similarity" + overload +
                 "(Tensor proposals, Tensor supports, float distance_scale) -> Tensor")
                    .c_str());
  }
  library.def("segment_iou_backward(Tensor grad, Tensor a, Tensor b) -> (Tensor, Tensor)");
  library.def("roi_pool_backward(Tensor grad, Tensor features, Tensor rois, bool channels_last) -> Tensor");
  library.def(
      "roi_align_backward(Tensor grad, Tensor rois, SymInt batches, SymInt steps, int sampling_ratio,"
      " bool channels_last) -> Tensor");
  library.def(
      "matching_similarity_backward(Tensor grad, Tensor proposals, Tensor supports, float distance_scale)"
      " -> (Tensor, Tensor)");
}

STABLE_TORCH_LIBRARY_IMPL(fscal, CPU, library) { register_operators<Device>(library); }

}  // namespace fscal::cpu
