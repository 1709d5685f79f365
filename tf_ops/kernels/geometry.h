// Sampling and neighbour search. Squared distances are (dx² + dy²) + dz² in float32 with no fused multiply-add, and
// ties go to the lowest index, so every instruction set and thread count gives the portable definitions' answers.
#pragma once

#include "index.h"

namespace pointasnl {

// (batch, count, 3), finite.
struct Clouds {
  const float* xyz;
  Index batch, count;
  const float* cloud(Index i) const { return xyz + 3 * i * count; }
};

// samples: (batch, num_samples). Starts at point 0, and repeats it once every position is taken.
void farthest_point_sample(Clouds points, Index num_samples, int32_t* samples);

// distances, neighbors: (batch, queries, k), nearest first. Missing neighbours are index 0 at infinite distance.
void knn(Clouds points, Clouds queries, Index k, float* distances, int32_t* neighbors);

// neighbors: (batch, queries, k), the first k points strictly within the radius. Short lists repeat their first
// hit, and empty ones hold index 0.
void ball_query(Clouds points, Clouds queries, float radius, Index k, int32_t* neighbors);

// Sorts (count, 3) points, falling, by the interleaved low 21 bits of 2^20 + floor(xyz / cell_size), which must fit 32
// bits. Points of one cell keep their order. is_first: 1 for each sorted point that differs so from the one before.
void z_order(const float* xyz, Index count, double cell_size, int32_t* order, int32_t* is_first);

constexpr Index kDirections = 16;

// neighbors: (batch, points, kDirections, per_bin), the nearest points strictly within the radius in each direction,
// and then the point itself. With w the offset along the up axis and u, v those along the next two, the direction is
// 8 (w < 0) + 4 (v < 0) + 2 (u < 0) + (|u| < |v|). Points at distance 0 have none.
void directional_neighbors(Clouds points, float radius, Index per_bin, int up_axis, int32_t* neighbors);

}  // namespace pointasnl
