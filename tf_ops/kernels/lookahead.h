#pragma once

#include <algorithm>

#include "simd.h"

namespace pointasnl {

// Memory that a kernel will need next. The micro-kernel fetches it a few lines at a time while it multiplies, so that
// waiting for memory and arithmetic overlap.
class Lookahead {
 public:
  void add(const float* start, Index count) {
    const uintptr_t first = uintptr_t(start) & -kLine;
    const Index lines = std::min<Index>((uintptr_t(start + count) + kLine - 1 - first) / kLine, kCapacity - end_);
    uintptr_t* target = lines_ + end_;
    for (Index i = 0; i < lines; ++i) target[i] = first + i * kLine;
    end_ += lines;
  }

  void add(const float* start, Index rows, Index width, Index stride) {
    if (width == stride) return add(start, rows * width);
    for (Index row = 0; row < rows; ++row) add(start + row * stride, width);
  }

  // The rows of a table that the indices name.
  void add(const float* table, const int32_t* indices, Index count, Index width) {
    for (Index column = 0; column < width; column += kLine / sizeof(float)) {
      const Index lines = std::min(count, kCapacity - end_);
      uintptr_t* target = lines_ + end_;
      const uint32_t row_bytes = width * sizeof(float);
      for (Index i = 0; i < lines; ++i)
        target[i] = uintptr_t(table + column) + uint64_t(uint32_t(indices[i])) * row_bytes;
      end_ += lines;
    }
  }

  // Plans to fetch what has been added in this many steps.
  void spread_over(Index steps) { per_step_ = end_ ? divide_up(end_, std::max<Index>(steps, 1)) : 0; }

  ALWAYS_INLINE void step() {
    const Index last = std::min(next_ + per_step_, end_);
    for (Index i = next_; i < last; ++i) __builtin_prefetch(reinterpret_cast<const void*>(lines_[i]), 0, 2);
    next_ = last;
  }

  void clear() { next_ = end_ = 0; }

 private:
  static constexpr Index kLine = 64, kCapacity = 4096;
  Index next_ = 0, end_ = 0, per_step_ = 0;
  uintptr_t lines_[kCapacity];
};

}  // namespace pointasnl
