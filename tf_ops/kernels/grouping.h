// Gathering the rows of each center's neighbours, and its gradients. No result depends on the thread count.
#pragma once

#include "index.h"

namespace pointasnl {

// For each of (batch, centers), `count` indices in [0, points). Centers are numbered across the whole batch.
struct Neighbors {
  const int32_t* indices;
  Index batch, points, centers, count;

  Index all_centers() const { return batch * centers; }
  const int32_t* of(Index center) const { return indices + center * count; }
  Index first_point(Index center) const { return center / centers * points; }  // Of the center's cloud.
};

// values: (batch, points, width). output: (batch, centers, count, width).
void group(Neighbors neighbors, const float* values, Index width, float* output);
void group_gradient(Neighbors neighbors, const float* output_gradient, Index width, float* values_gradient);

// weights: (batch, centers, count). output: (batch, centers, width).
void group_sum(Neighbors neighbors, const float* values, const float* weights, Index width, float* output);
void group_sum_gradient(Neighbors neighbors, const float* values, const float* weights, const float* output_gradient,
                        Index width, float* values_gradient, float* weights_gradient);

// output: (batch, centers, width). Neighbours that tie for the maximum share its gradient.
void group_max(Neighbors neighbors, const float* values, Index width, float* output);
void group_max_gradient(Neighbors neighbors, const float* values, const float* output, const float* output_gradient,
                        Index width, float* values_gradient);

}  // namespace pointasnl
