// Arguments that several ops share.
#pragma once

#include "../kernels/edges.h"
#include "call.h"

// The specs of the four tensors that make up Edges, and of their gradients.
#define EDGES(name) \
  name "_point_term: float, " name "_center_term: float, " name "_neighbors: int32, " name "_affine: float"
#define EDGE_GRADIENTS(name) \
  name "_point_gradient: float, " name "_center_gradient: float, " name "_affine_gradient: float"

namespace pointasnl {

void require_indices(const char* name, const int32_t* indices, Index size, Index limit);
void require_finite(const char* name, const float* values, Index size);

// The sizes of a neighbour table and of the clouds that it points into.
struct Grouping {
  Dim batch{"batch"}, points{"points"}, centers{"centers"}, count{"neighbors"};
};

// Checks the range of the indices, unless `dims.points` is still unknown.
Neighbors read_neighbors(Call& call, Grouping& dims);

// `rectified` holds only for edges that have an affine map.
Edges read_edges(Call& call, Grouping& dims, Dim& width, bool rectified);
EdgeTargets make_edge_targets(Call& call, const Edges& edges);

// The next input's shape without its last axis. Its product is the number of rows.
struct LeadingAxes {
  LeadingAxes(Call& call, const char* name);
  Pattern with(Extent width) const;
  Shape shape(Index width) const;
  Shape sizes;
  Index rows = 1;
};

}  // namespace pointasnl
