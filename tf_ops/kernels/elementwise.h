// Single passes over (rows, width) tensors.
#pragma once

#include "index.h"

namespace pointasnl {

// output = leaky_relu(values * affine[0] + affine[1]) + residual, which is optional.
void activate(const float* values, const float* affine, float slope, const float* residual, Index rows, Index width,
              float* output);
void activate_gradient(const float* values, const float* affine, float slope, const float* output_gradient, Index rows,
                       Index width, float* values_gradient, float* affine_gradient);

// The whole gradient of values whose ColumnSums were used too.
void add_sums_gradient(const float* values, const float* direct_gradient, const double* sums_gradient, Index rows,
                       Index width, float* values_gradient);

// Zeroes the values whose position hashes, under a key of two words, below `threshold`, and scales the others.
void dropout(const float* values, const uint32_t* key, uint32_t threshold, float scale, Index size, float* output);

}  // namespace pointasnl
