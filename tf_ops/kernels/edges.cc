#include "edges.h"

#include <cmath>

#include "elementwise.h"

namespace pointasnl {

constexpr Index kFloatsThatStayCached = 96 << 10;

void Edges::look_at(Range centers, Lookahead& ahead) const {
  const Index count = neighbors.count;
  if (stored) return ahead.add(point_term + centers.begin * count * width, centers.size() * count * width);
  ahead.add(center_term + centers.begin * width, centers.size() * width);
  if (neighbors.points * width < kFloatsThatStayCached || centers.size() == 0) return;
  ahead.add(point_term + neighbors.first_point(centers.begin) * width, neighbors.of(centers.begin),
            centers.size() * count, width);
}

void Edges::fill(Range centers, float* rows, Index row_stride) const {
  const Index count = neighbors.count, width = this->width;
  const Floats floor = splat(rectified ? 0 : -INFINITY);
  for (Index center = centers.begin; center < centers.end; ++center, rows += count * row_stride) {
    const int32_t* indices = neighbors.of(center);
    const float* source = point_term + (stored ? center * count : neighbors.first_point(center)) * width;
    for_vectors(width, [&](Index c, auto lanes) {
      const Floats scale = affine ? lanes.load(affine + c) : splat(1);
      const Floats shift = affine ? lanes.load(affine + width + c) : Floats{};
      const float* column = source + c;
      float* target = rows + c;
      if (stored) {
        for (Index k = 0; k < count; ++k) {
          store(target + k * row_stride, max(floor, lanes.load(column + k * width) * scale + shift));
        }
      } else {
        const Floats own = lanes.load(center_term + center * width + c);
        for (Index k = 0; k < count; ++k) {
          store(target + k * row_stride, max(floor, (lanes.load(column + indices[k] * width) - own) * scale + shift));
        }
      }
    });
  }
}

EdgeGradients::EdgeGradients(const Edges& edges, const CloudParts& parts, EdgeTargets targets)
    : edges_(edges),
      targets_(targets),
      point_sum_(targets.point_term, parts.batch, parts.parts, edges.stored ? 0 : edges.neighbors.points * edges.width),
      affine_sum_(targets.affine, 1, parts.tasks(), edges.stored && edges.affine ? 2 * edges.width : 0) {}

EdgeGradients::Task::Task(EdgeGradients& owner, Index task) : edges_(owner.edges_), targets_(owner.targets_) {
  if (edges_.stored) {
    targets_.affine = owner.affine_sum_.start(task);
  } else {
    targets_.point_term = owner.point_sum_.start(task);
  }
}

void EdgeGradients::Task::add(Range centers, const float* rows, const float* gradients, Index row_stride) {
  const Index count = edges_.neighbors.count, width = edges_.width;
  const bool rectified = edges_.rectified;
  const EdgeTargets targets = targets_;
  for (Index center = centers.begin; center < centers.end; ++center) {
    const int32_t* indices = edges_.neighbors.of(center);
    const Index first_row = (center - centers.begin) * count;
    for_vectors(width, [&](Index c, auto lanes) {
      const auto gradient_of = [=](Index k) {
        const Index at = (first_row + k) * row_stride + c;
        const Floats gradient = lanes.load(gradients + at);
        return rectified ? (lanes.load(rows + at) > 0 ? gradient : Floats{}) : gradient;
      };
      Floats total{};
      if (edges_.stored) {
        const Floats scale = edges_.affine ? lanes.load(edges_.affine + c) : splat(1);
        const float* values = edges_.point_term;
        Floats scale_gradient{};
        for (Index k = 0, at = center * count * width + c; k < count; ++k, at += width) {
          const Floats gradient = gradient_of(k);
          total += gradient;
          scale_gradient += gradient * lanes.load(values + at);
          lanes.store(targets.point_term + at, gradient * scale);
        }
        if (!edges_.affine) return;
        lanes.store(targets.affine + c, lanes.load(targets.affine + c) + scale_gradient);
        lanes.store(targets.affine + width + c, lanes.load(targets.affine + width + c) + total);
      } else {
        for (Index k = 0; k < count; ++k) {
          const Floats gradient = gradient_of(k);
          float* target = targets.point_term + indices[k] * width + c;
          total += gradient;
          lanes.store(target, lanes.load(target) + gradient);
        }
        lanes.store(targets.center_term + center * width + c, total);
      }
    });
  }
}

void EdgeGradients::Task::look_at(Range centers, Lookahead& ahead) const {
  Edges targets = edges_;
  targets.point_term = targets_.point_term, targets.center_term = targets_.center_term;
  targets.neighbors.centers = std::max<Index>(edges_.neighbors.all_centers(), 1);  // The task's share is one cloud.
  targets.look_at(centers, ahead);
}

void EdgeGradients::finish() {
  if (edges_.stored) return affine_sum_.finish();
  point_sum_.finish();
  finish_edge_gradients(edges_, targets_);
}

void finish_edge_gradients(const Edges& edges, EdgeTargets targets) {
  // An edge is affine(point term) + (-scale * center term), so each term's gradient is that of its own affine map.
  const Index width = edges.width;
  const auto affine = Buffer<>::zeros(2 * width);
  Buffer<> by_point(2 * width), by_center(2 * width);
  for (Index c = 0; c < width; ++c) affine[c] = -(edges.affine ? edges.affine[c] : 1);
  activate_gradient(edges.center_term, affine, 1, targets.center_term, edges.neighbors.all_centers(), width,
                    targets.center_term, by_center);
  if (!edges.affine) return;
  activate_gradient(edges.point_term, edges.affine, 1, targets.point_term,
                    edges.neighbors.batch * edges.neighbors.points, width, targets.point_term, by_point);
  for (Index c = 0; c < width; ++c) {
    targets.affine[c] = by_point[c] - by_center[c];
    targets.affine[width + c] = by_center[width + c];
  }
}

}  // namespace pointasnl
