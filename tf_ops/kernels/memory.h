// Memory for outputs and scratch. Large blocks are reused, because fresh pages cost more than most kernels do.
#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

#include "index.h"

namespace pointasnl {

constexpr size_t kLargeBlock = 64 << 10;

// Aligned to 64 bytes. Throws std::bad_alloc.
void* allocate(size_t bytes);
void release(void* block, size_t bytes);

// An array that starts uninitialised.
template <class T = float>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : bytes_(size * sizeof(T)), data_(static_cast<T*>(allocate(bytes_))) {}
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Buffer() {
    if (data_) release(data_, bytes_);
  }

  static Buffer zeros(Index size) {
    Buffer buffer(size);
    std::memset(buffer.data_, 0, buffer.bytes_);
    return buffer;
  }

  operator T*() const { return data_; }

 private:
  size_t bytes_ = 0;
  T* data_ = nullptr;
};

}  // namespace pointasnl
