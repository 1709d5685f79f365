#include "arguments.h"

#include <cmath>

namespace pointasnl {

void require_indices(const char* name, const int32_t* indices, Index size, Index limit) {
  uint32_t highest = 0;  // Negative indices wrap to the top.
  for (Index i = 0; i < size; ++i) highest = std::max(highest, uint32_t(indices[i]));
  if (size > 0 && highest >= limit) {
    refuse(std::string(name) + " must lie in [0, " + std::to_string(limit) + "), and holds " +
           std::to_string(int32_t(highest)));
  }
}

void require_finite(const char* name, const float* values, Index size) {
  int non_finite = 0;
  for (Index i = 0; i < size; ++i) non_finite |= !std::isfinite(values[i]);
  if (non_finite) refuse(std::string(name) + " must be finite, and holds NaN or infinity");
}

Neighbors read_neighbors(Call& call, Grouping& dims) {
  const int32_t* indices = call.input<int32_t>("neighbors", {dims.batch, dims.centers, dims.count});
  if (dims.points >= 0) require_indices("neighbors", indices, dims.batch * dims.centers * dims.count, dims.points);
  return {indices, dims.batch, dims.points, dims.centers, dims.count};
}

Edges read_edges(Call& call, Grouping& dims, Dim& width, bool rectified) {
  Edges edges;
  edges.stored = call.next_shape().size() == 4;
  if (edges.stored) {
    edges.point_term = call.input("point_term", {dims.batch, dims.centers, dims.count, width});
    edges.center_term = call.input("center_term", {0});
  } else {
    edges.point_term = call.input("point_term", {dims.batch, dims.points, width});
    edges.center_term = call.input("center_term", {dims.batch, dims.centers, width});
  }
  edges.neighbors = read_neighbors(call, dims);
  edges.affine = call.optional("affine", {2, width});
  edges.width = width;
  edges.rectified = rectified && edges.affine;
  if (dims.count == 0 || width == 0) refuse("edges need at least one neighbor and one channel");
  return edges;
}

EdgeTargets make_edge_targets(Call& call, const Edges& edges) {
  const auto& [indices, batch, points, centers, count] = edges.neighbors;
  const Index width = edges.width;
  return {call.output(edges.stored ? Shape{batch, centers, count, width} : Shape{batch, points, width}),
          call.output(edges.stored ? Shape{0} : Shape{batch, centers, width}),
          call.output(edges.affine ? Shape{2, width} : Shape{0})};
}

LeadingAxes::LeadingAxes(Call& call, const char* name) : sizes(call.next_shape()) {
  if (sizes.size() < 2) refuse(std::string(name) + " must have at least two axes");
  sizes.pop_back();
  for (Index size : sizes) rows *= size;
}

Pattern LeadingAxes::with(Extent width) const {
  Pattern pattern(sizes.begin(), sizes.end());
  pattern.push_back(width);
  return pattern;
}

Shape LeadingAxes::shape(Index width) const {
  Shape shape = sizes;
  shape.push_back(width);
  return shape;
}

}  // namespace pointasnl
