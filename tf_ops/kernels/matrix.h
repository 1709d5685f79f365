// The one matrix micro-kernel that every fused kernel is built on. Nothing here starts a thread.
#pragma once

#include "lookahead.h"
#include "memory.h"
#include "simd.h"

namespace pointasnl {

// Columns that one register tile spans.
constexpr Index kPanel = kLanes * (kLanes == 16 ? 4 : 2);

// A matrix with any strides, one of which is 1.
struct View {
  const float* data;
  Index row_stride, column_stride = 1;

  View transposed() const { return {data, column_stride, row_stride}; }
  View from(Index row, Index column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

// A right-hand factor: panels of kPanel adjacent columns. The default describes a plain row-major matrix.
struct Panels {
  const float* data;
  Index row_stride, panel_stride = kPanel;
};

// Receives leaky_relu((product + addend) * scale + shift). The addend may be the output itself.
struct Output {
  float* data;
  Index stride;
  const float* addend = nullptr;  // With the same stride.
  const float* scale = nullptr;
  const float* shift = nullptr;
  float slope = 1;

  Output from(Index row, Index column) const {
    const Index offset = row * stride + column;
    return {data + offset,
            stride,
            addend ? addend + offset : nullptr,
            scale ? scale + column : nullptr,
            scale ? shift + column : nullptr,
            slope};
  }
};

inline Output added_to(float* data, Index stride) { return {data, stride, data}; }

// left: (rows, depth). right: (depth, columns). Fetches and then clears the lookahead.
void multiply(Index rows, Index depth, Index columns, View left, Panels right, const Output& output,
              Lookahead* ahead = nullptr);

// target[column][row] = source[row][column]. Fills the target's rows with zeros up to a whole vector.
void transpose(Index rows, Index columns, const float* source, Index source_stride, float* target, Index target_stride);

// A copy of a right-hand factor that the micro-kernel reads front to back.
class PackedMatrix {
 public:
  PackedMatrix(Index most_depth, Index most_columns) : data_(most_depth * round_up(most_columns, kPanel)) {}
  Panels pack(Index depth, Index columns, View source);

 private:
  Buffer<> data_;
};

}  // namespace pointasnl
