// The one matrix micro-kernel that every fused kernel is built on. Nothing here starts a thread.
#pragma once

#include "lookahead.h"
#include "memory.h"
#include "simd.h"

namespace pointasnl {

// Columns that one register tile spans.
constexpr Index kPanel = kLanes * kRegisters / 8;

// Whether this build can multiply in bfloat16 on this processor, or has been told to emulate that.
bool has_bfloat16();

// Whether the running op rounds the factors of a product of this size to bfloat16. Sums are always float32.
// A thin product would gain nothing, and its factor may well be positions.
bool rounds_factors(Index rows, Index depth, Index columns);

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
  bool is_paired = false;  // Each row then stands for two, in bfloat16.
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
  Panels pack(Index depth, Index columns, View source, Index left_rows = INT32_MAX);

 private:
  Buffer<> data_;
};

}  // namespace pointasnl
