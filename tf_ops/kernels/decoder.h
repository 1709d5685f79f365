// PointConv over interpolated features, computed from the coarse points.
//
// Both steps are linear in the coarse features, so a dense map has already turned each coarse point into a
// (weights.width, units) matrix. A fine point's result is a sum over the few coarse points that its neighbours
// interpolate from: (the neighbours' weight rows, mixed by their shares in that coarse point) · its matrix.
#pragma once

#include "edges.h"

namespace pointasnl {

struct Decoder {
  const float* matrices;  // (batch, coarse points, weights.width, units)
  Index units;
  Neighbors sources;    // Each fine point's coarse points,
  const float* shares;  // and their interpolation weights.
  Edges weights;        // Among the fine points: rectified, with an affine map, and not stored.
};

// output: (batch, weights.neighbors.centers, units).
void mix_matrices(const Decoder& decoder, float* output);
void mix_matrices_gradient(const Decoder& decoder, const float* output_gradient, float* matrices_gradient,
                           EdgeTargets weight_targets);

}  // namespace pointasnl
