// The operators' CUDA implementations, on torch's device, stream and allocator.
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_cuda.h>

#include "cuda/runtime.h"
#include "torch/register.h"

namespace fscal::gpu {
namespace {

thread_local int32_t device_index;

class Device {
 public:
  explicit Device(const Tensor& tensor) : guard_(tensor.get_device_index()) {
    select_device(device_index = tensor.get_device_index());
  }

  template <class T>
  const Kernels<T>& kernels() const {
    return backend().of<T>();
  }

 private:
  torch::stable::accelerator::DeviceGuard guard_;
};

template <class T>
Tensor view_of(Matrix<T> matrix) {
  const int64_t sizes[] = {matrix.rows, matrix.columns},
                strides[] = {matrix.row_stride, matrix.column_stride};
  AtenTensorHandle handle;
  TORCH_ERROR_CODE_CHECK(aoti_torch_create_tensor_from_blob(const_cast<T*>(matrix.values), 2, sizes, strides,
                                                            0, type_code<T>(), aoti_torch_device_type_cuda(),
                                                            device_index, &handle));
  return Tensor(handle);
}

}  // namespace

void* current_stream() {
  void* stream;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(device_index, &stream));
  return stream;
}

// torch's allocator reuses a freed block only for later work on the stream it was taken on.
Allocation take_memory(size_t bytes) {
  if (bytes == 0) return {nullptr, nullptr};
  const int64_t size = bytes, stride = 1;
  AtenTensorHandle owner;
  void* memory;
  // The stable ABI passes on only that the call failed.
  if (aoti_torch_empty_strided(1, &size, &stride, aoti_torch_dtype_uint8(), aoti_torch_device_type_cuda(),
                               device_index, &owner) != AOTI_TORCH_SUCCESS)
    throw std::runtime_error("fscal could not allocate " + std::to_string(bytes) + " bytes of GPU memory");
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_data_ptr(owner, &memory));
  return {memory, owner};
}

void return_memory(Allocation allocation) noexcept {
  if (allocation.owner) aoti_torch_delete_tensor_object(AtenTensorHandle(allocation.owner));
}

// This call bypasses the dispatcher, and with it autocast.
template <class T>
void multiply(Matrix<T> a, Matrix<T> b, T* product) {
  const Tensor result = view_of<T>({product, a.rows, b.columns});
  TORCH_ERROR_CODE_CHECK(aoti_torch_cuda_mm_out(result.get(), view_of(a).get(), view_of(b).get()));
}
template void multiply(Matrix<float>, Matrix<float>, float*);
template void multiply(Matrix<double>, Matrix<double>, double*);

STABLE_TORCH_LIBRARY_IMPL(fscal, CUDA, library) { register_operators<Device>(library); }

}  // namespace fscal::gpu
