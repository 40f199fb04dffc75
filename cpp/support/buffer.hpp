#pragma once

#include <cassert>
#include <cstddef>

#include "support/inline.hpp"

namespace viscull {

// Gives a block room for `count` items, aligned to a cache line, and keeps its first `used` items.
void* reallocate(void* block, size_t used, size_t count, size_t item_bytes);
void deallocate(void* block);

// A growable array of plain values that kernels may use, unlike std::vector (see inline.hpp).
// New elements are not initialized, and memory is kept, so that a warm frame allocates nothing.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  VISCULL_INLINE Buffer(Buffer&& other) noexcept { swap(other); }
  VISCULL_INLINE ~Buffer() { deallocate(data_); }

  VISCULL_INLINE T* data() { return data_; }
  VISCULL_INLINE const T* data() const { return data_; }
  VISCULL_INLINE T* begin() { return data_; }
  VISCULL_INLINE T* end() { return data_ + size_; }
  VISCULL_INLINE const T* begin() const { return data_; }
  VISCULL_INLINE const T* end() const { return data_ + size_; }
  VISCULL_INLINE size_t size() const { return size_; }
  VISCULL_INLINE T& operator[](size_t index) {
    assert(index < capacity_);
    return data_[index];
  }
  VISCULL_INLINE const T& operator[](size_t index) const {
    assert(index < capacity_);
    return data_[index];
  }

  VISCULL_INLINE void reserve(size_t capacity) {
    if (capacity <= capacity_) [[likely]]
      return;
    capacity = max(capacity, 2 * capacity_);
    data_ = static_cast<T*>(reallocate(data_, size_, capacity, sizeof(T)));
    capacity_ = capacity;
  }

  VISCULL_INLINE void resize(size_t size) {
    reserve(size);
    size_ = size;
  }

  // Makes sure that `count` more elements can be added without failing.
  VISCULL_INLINE void reserve_extra(size_t count) { reserve(size_ + count); }

  // Frees the spare capacity, if that is over half of the memory.
  VISCULL_INLINE void shrink() {
    if (capacity_ > 2 * size_ + 4 * kLanes) shrink_to_fit();
  }

  VISCULL_INLINE void shrink_to_fit() {
    if (capacity_ == size_) return;
    data_ = static_cast<T*>(reallocate(data_, size_, size_, sizeof(T)));
    capacity_ = size_;
  }

  VISCULL_INLINE void swap(Buffer& other) noexcept {
    swap_values(data_, other.data_);
    swap_values(size_, other.size_);
    swap_values(capacity_, other.capacity_);
  }

  VISCULL_INLINE void clear() { size_ = 0; }

  // Appends `count` elements and returns the first.
  VISCULL_INLINE T* extend(size_t count) {
    resize(size_ + count);
    return data_ + size_ - count;
  }

  VISCULL_INLINE void push(T value) { *extend(1) = value; }
  VISCULL_INLINE T pop() {
    assert(size_ > 0);
    return data_[--size_];
  }

 private:
  template <class Value>
  static VISCULL_INLINE void swap_values(Value& a, Value& b) {
    const Value old = a;
    a = b;
    b = old;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace viscull
