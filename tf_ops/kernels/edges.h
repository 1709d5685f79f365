// A (batch, centers, neighbors, width) tensor that kernels make one neighbourhood at a time, in cache.
#pragma once

#include <memory>

#include "grouping.h"
#include "lookahead.h"
#include "shared_sum.h"

namespace pointasnl {

// An edge's row is (point_term[its neighbour] - center_term[its center]) * affine[0] + affine[1], through a ReLU if
// `rectified`. If `stored`, the point term instead holds one row for every edge, and there is no center term.
struct Edges {
  Neighbors neighbors;
  const float *point_term, *center_term;
  const float* affine;  // Optional.
  Index width;
  bool stored, rectified;

  // A stride for scratch rows that are whole vectors.
  Index stride() const { return round_up(width, kLanes); }

  // Adds what fill() will read.
  void look_at(Range centers, Lookahead& ahead) const;

  // Writes the rows of the centers' edges. The padding of each row, up to stride(), is overwritten too.
  void fill(Range centers, float* rows, Index row_stride) const;
  void fill(Index center, float* rows) const { fill({center, center + 1}, rows, stride()); }
};

// Where the gradients of the three tensors go.
struct EdgeTargets {
  float *point_term, *center_term, *affine;
};

// Collects the gradients of edges from the tasks of a CloudParts over centers.
class EdgeGradients {
 public:
  class Task {
   public:
    // `rows` are what fill() wrote. The task must pass each of its centers once.
    void add(Range centers, const float* rows, const float* gradients, Index row_stride);
    void look_at(Range centers, Lookahead& ahead) const;

   private:
    friend EdgeGradients;
    Task(EdgeGradients& owner, Index task);
    const Edges& edges_;
    EdgeTargets targets_;
  };

  EdgeGradients(const Edges& edges, const CloudParts& parts, EdgeTargets targets);
  Task start(Index task) { return Task(*this, task); }
  void finish();

 private:
  const Edges& edges_;
  EdgeTargets targets_;
  SharedSum point_sum_, affine_sum_;
};

// Completes the gradients of edges that are not stored. On entry, the targets of the two terms hold the sums, by
// neighbour and by center, of the gradients of the affine map's results.
void finish_edge_gradients(const Edges& edges, EdgeTargets targets);

}  // namespace pointasnl
