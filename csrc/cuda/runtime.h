// What the CUDA kernels need from their host, which is torch or a test, and what they offer it.
#pragma once

#include <cstddef>

#include "kernels.h"

namespace fscal::gpu {

// Device memory that may be returned as soon as its last use is queued on the current stream.
struct Allocation {
  void *memory, *owner;
};
Allocation take_memory(size_t bytes);
void return_memory(Allocation allocation) noexcept;
void* current_stream();

template <class T>
struct Matrix {
  const T* values;
  int64_t rows, columns, row_stride = columns, column_stride = 1;
  Matrix turned() const { return {values, columns, rows, column_stride, row_stride}; }
};
// The product is laid out row by row.
template <class T>
void multiply(Matrix<T> a, Matrix<T> b, T* product);

void select_device(int index);
const Backend& backend();

template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count) : allocation_(take_memory(count * sizeof(T))) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { return_memory(allocation_); }

  T* data() const { return static_cast<T*>(allocation_.memory); }

 private:
  Allocation allocation_;
};

// Declares a Buffer and a plain pointer to it, which device code can capture.
#define FSCAL_WORKSPACE(Item, name, count) \
  const Buffer<Item> name##_buffer(count); \
  Item* const name = name##_buffer.data()

// Stable, by ascending key.
template <class Key>
void sort_pairs(const Key* keys, Key* sorted_keys, const int32_t* values, int32_t* sorted_values,
                int64_t count);
// Inclusive scans.
void running_sum(const int32_t* values, int32_t* sums, int64_t count);
void running_maximum(const uint64_t* values, uint64_t* maxima, int64_t count);
// Waits for the stream.
int32_t read_back(const int32_t* value);

}  // namespace fscal::gpu
