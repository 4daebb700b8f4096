// Compiled once for each instruction set, which FSCAL_ISA names.
#include "cpu/vector.h"  // first: it specializes the shared arithmetic

#include "iou/cpu.h"
#include "nms/cpu_hard.h"
#include "nms/cpu_soft.h"
#include "nms/cpu_voting.h"
#include "pooling/cpu.h"
#include "similarity/cpu.h"

namespace fscal::FSCAL_ISA {

template <class T>
constexpr Kernels<T> kKernels = {nms<T>,
                                 soft_nms<T>,
                                 vote_boundaries<T>,
                                 segment_iou<T>,
                                 segment_iou_backward<T>,
                                 pool_forward<Maximum<T>>,
                                 pool_backward<Maximum<T>>,
                                 pool_forward<Mean<T>>,
                                 roi_align_backward<T>,
                                 similarity<T>,
                                 similarity_backward<T>};

extern const Backend backend = {kKernels<float>, kKernels<double>};

}  // namespace fscal::FSCAL_ISA
