// Batch normalisation as an affine map: (2, width), a scale and a shift for each column.
#pragma once

#include "index.h"

namespace pointasnl {

struct Normalization {
  const float *gamma, *beta;
  const float* bias;  // Of the dense map before it, which the kernels leave out of their products.
  const float *moving_mean, *moving_variance;
  float epsilon;
  Index width;
};

void affine_from_moving(const Normalization& norm, float* affine);

// sums: see ColumnSums. Also gives the next moving statistics, which an empty batch leaves as they are.
void affine_from_sums(const Normalization& norm, const double* sums, float momentum, bool unbiased, float* affine,
                      float* next_mean, float* next_variance);
void affine_from_sums_gradient(const double* sums, const float* gamma, float epsilon, Index width,
                               const float* affine_gradient, double* sums_gradient, float* gamma_gradient,
                               float* beta_gradient);

}  // namespace pointasnl
