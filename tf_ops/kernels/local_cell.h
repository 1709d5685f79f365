// The steps of a local cell. `sums` are ColumnSums, and every kernel is (edges.width, units).
#pragma once

#include "edges.h"

namespace pointasnl {

void edge_sums(const Edges& edges, double* sums);
void edge_sums_gradient(const Edges& edges, const double* sums_gradient, EdgeTargets targets);

// output: (batch, centers, neighbors, units) = edges · kernel.
void edge_dense(const Edges& edges, const float* kernel, Index units, float* output, double* sums);
void edge_dense_gradient(const Edges& edges, const float* kernel, Index units, const float* output,
                         const float* output_gradient, const double* sums_gradient, EdgeTargets targets,
                         float* kernel_gradient);

// relu(rows · kernel * affine[0] + affine[1]), or the rows themselves if there is no kernel.
struct HiddenUnit {
  const float *kernel, *affine;
  Index units;
};

// output: (batch, centers, width of the values after the hidden unit, weights.width) = valuesᵀ · weights.
void point_conv(const Edges& values, HiddenUnit hidden, const Edges& weights, float* output);

// Without a hidden unit.
void point_conv_gradient(const Edges& values, const Edges& weights, const float* output_gradient,
                         EdgeTargets value_targets, EdgeTargets weight_targets);

}  // namespace pointasnl
