// Dense maps over many rows, on all threads.
#pragma once

#include <vector>

#include "index.h"

namespace pointasnl {

// (rows, width). Several of them stand side by side as one matrix, which is never built.
struct DenseInput {
  const float* data;
  Index width;
};

// kernel: (the inputs' total width, units).
struct Dense {
  std::vector<DenseInput> inputs;
  const float* kernel;
  Index rows, units;
};

// output = leaky_relu((inputs · kernel + addend) * affine[0] + affine[1]), and `sums` are its ColumnSums.
// The addend and the sums are optional, and so is the affine map together with the activation.
void dense(const Dense& map, const float* addend, const float* affine, float slope, float* output, double* sums);

// The gradients of inputs · kernel. Each input has a call of its own, so that a graph can drop those that it needs not.
void dense_input_gradient(const float* kernel_rows, const float* output_gradient, Index rows, Index width, Index units,
                          float* input_gradient);
void dense_kernel_gradient(const Dense& map, const float* output_gradient, float* kernel_gradient);

}  // namespace pointasnl
