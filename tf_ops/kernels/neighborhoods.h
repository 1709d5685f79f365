// What a point gathers from its neighbours among the points of its own level.
#pragma once

#include "index.h"

namespace pointasnl {

// For each of `points`, `count` indices in [0, points).
struct Neighborhoods {
  const int32_t* indices;
  Index points, count;

  const int32_t* of(Index point) const { return indices + point * count; }
};

// output = (the neighbours' highest values - the point's own) * affine[0] + affine[1] + addend, and `sums` are its
// ColumnSums. The affine map and the addend are optional together, and so are the sums.
void max_difference(Neighborhoods neighbors, const float* values, Index width, const float* affine, const float* addend,
                    float* output, double* sums);

// Of the difference alone. The first of the neighbours that tie gets all of the gradient.
void max_difference_gradient(Neighborhoods neighbors, const float* values, const float* output_gradient, Index width,
                             float* values_gradient);

constexpr Index kOffsetTerms = 5;
constexpr Index kMostOffsets = 64;  // Neighbours of a point, for the kernels below.

// output: (points, width), the highest of terms(offset) · kernel over the neighbours. kernel: (kOffsetTerms, width).
void position_code(Neighborhoods neighbors, const float* xyz, const float* kernel, Index width, float* output);
void position_code_gradient(Neighborhoods neighbors, const float* xyz, const float* kernel,
                            const float* output_gradient, Index width, float* kernel_gradient);

constexpr Index kShapeMeasures = 7;

// output: (points, num_sizes, kShapeMeasures), from each point's first sizes[i] neighbours.
void local_shape(Neighborhoods neighbors, const float* xyz, const int32_t* sizes, Index num_sizes, float* output);

}  // namespace pointasnl
