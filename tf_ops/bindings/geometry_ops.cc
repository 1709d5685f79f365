#include <cmath>

#include "../kernels/geometry.h"
#include "arguments.h"

namespace pointasnl {
namespace {

Clouds read_clouds(Call& call, const char* name, Dim& batch) {
  Dim count(name);
  const float* xyz = call.input(name, {batch, count, 3});
  require_finite(name, xyz, batch * count * 3);
  return {xyz, batch, count};
}

void require_points(Clouds points, Index answers_per_cloud) {
  if (points.count == 0 && points.batch > 0 && answers_per_cloud > 0) refuse("points must not be an empty cloud");
}

float read_radius(Call& call) {
  const float radius = call.scalar("radius");
  if (!(radius >= 0)) refuse("radius must not be negative or NaN");
  return radius;
}

POINTASNL_OP(FarthestPointSample, "points: float, num_samples: int32", "samples: int32") {
  Dim batch("batch");
  const Clouds points = read_clouds(call, "points", batch);
  const Index num_samples = call.count("num_samples");
  require_points(points, num_samples);
  farthest_point_sample(points, num_samples, call.output<int32_t>({batch, num_samples}));
}

POINTASNL_OP(ZOrder, "points: float, cell_size: double", "order: int32, is_first: int32") {
  Dim count("points");
  const float* xyz = call.input("points", {count, 3});
  const double cell_size = call.scalar<double>("cell_size");
  int outside = !(cell_size > 0);
  const float reach = 0x1p31 * cell_size;
  for (Index i = 0; i < 3 * count; ++i) outside |= !(std::abs(xyz[i]) <= reach && std::isfinite(xyz[i]));
  if (outside) refuse("points must be finite, and within 2e9 cells of 0");
  int32_t* order = call.output<int32_t>({count});
  z_order(xyz, count, cell_size, order, call.output<int32_t>({count}));
}

POINTASNL_OP(Knn, "points: float, queries: float, k: int32", "distances: float, neighbors: int32") {
  Dim batch("batch");
  const Clouds points = read_clouds(call, "points", batch), queries = read_clouds(call, "queries", batch);
  const Index k = call.count("k");
  require_points(points, queries.count * k);
  float* distances = call.output({batch, queries.count, k});
  knn(points, queries, k, distances, call.output<int32_t>({batch, queries.count, k}));
}

POINTASNL_OP(BallQuery, "points: float, queries: float, radius: float, k: int32", "neighbors: int32") {
  Dim batch("batch");
  const Clouds points = read_clouds(call, "points", batch), queries = read_clouds(call, "queries", batch);
  const float radius = read_radius(call);
  const Index k = call.count("k");
  require_points(points, queries.count * k);
  ball_query(points, queries, radius, k, call.output<int32_t>({batch, queries.count, k}));
}

POINTASNL_OP(DirectionalNeighbors, "points: float, radius: float, per_bin: int32, up_axis: int32", "neighbors: int32") {
  Dim batch("batch");
  const Clouds points = read_clouds(call, "points", batch);
  const float radius = read_radius(call);
  const Index per_bin = call.count("per_bin"), up_axis = call.count("up_axis");
  if (per_bin == 0 || up_axis > 2) refuse("per_bin must be positive, and up_axis 0, 1 or 2");
  directional_neighbors(points, radius, per_bin, up_axis,
                        call.output<int32_t>({batch, points.count, kDirections * per_bin}));
}

}  // namespace
}  // namespace pointasnl
