#include "kd_tree.h"

#include <algorithm>
#include <vector>

#include "simd.h"
#include "threads.h"

namespace pointasnl {
namespace {

using Point = KdTree::Point;
using Node = KdTree::Node;

// A Point in one register. Moved field by field, it could not be loaded whole until its stores had retired.
typedef int32_t Record __attribute__((vector_size(16), may_alias));

// Orders by one coordinate and then by index, in a single comparison.
ALWAYS_INLINE int64_t order(const Point& point, int axis) {
  const int32_t bits = load<int32_t>(point.xyz + axis);
  return int64_t(uint64_t(bits ^ ((bits >> 31) & INT32_MAX)) << 32 | uint32_t(point.index));
}

// Moves the `count` lowest points to the front: quickselect, partitioning without branches.
void select(Point* points, Index size, Index count, int axis) {
  uint64_t random = size;
  while (count > 0 && count < size) {
    // A pivot near the wanted rank of a small sample leaves little for the next round.
    constexpr int kMostSamples = 15;
    const int num_samples = size > 256 ? kMostSamples : size > 24 ? 5 : 1;
    int64_t samples[kMostSamples];
    for (int i = 0; i < num_samples; ++i) {
      random = random * 6364136223846793005u + 1442695040888963407u;
      int64_t sample = order(points[(random >> 32) * size >> 32], axis);
      for (int j = 0; j < i; ++j) {
        const int64_t lower = min(samples[j], sample);
        sample = max(samples[j], sample);
        samples[j] = lower;
      }
      samples[i] = sample;
    }
    const int64_t pivot = samples[uint64_t(count * num_samples) / size] + (2 * count < size ? 0 : 1);
    Record* records = reinterpret_cast<Record*>(points);
    Index lower = 0;
    for (Index i = 0; i < size; ++i) {
      const bool below = order(points[i], axis) < pivot;
      const Record record = records[i];
      records[i] = records[lower];
      records[lower] = record;
      lower += below;
    }
    if (lower >= count) {
      size = lower;
    } else {
      points += lower, size -= lower, count -= lower;
    }
  }
}

void measure(const Point* points, Node& node) {
  typedef float Four __attribute__((vector_size(16)));
  Four low = load<Four>(points + node.begin), high = low;
  int32_t lowest_index = INT32_MAX;
  for (Index i = node.begin; i < node.end; ++i) {
    const Four point = load<Four>(points + i);
    low = min(low, point), high = max(high, point);
    lowest_index = min(lowest_index, points[i].index);
  }
  node.lowest_index = lowest_index;
  node.axis = 0;
  for (int axis = 0; axis < 3; ++axis) {
    node.low[axis] = low[axis], node.high[axis] = high[axis];
    if (high[axis] - low[axis] > high[node.axis] - low[node.axis]) node.axis = axis;
  }
}

// Completes a node whose range is set, and sets its children's ranges. Returns whether it has children.
bool split(KdTree& tree, int32_t id, Index leaf_size) {
  Node& node = tree.nodes[id];
  measure(tree.points, node);
  const Index left_leaves = divide_up(node.end - node.begin, leaf_size) / 2;
  node.right = left_leaves ? id + 2 * left_leaves : 0;
  if (!node.right) return false;
  const int32_t middle = node.begin + left_leaves * leaf_size;
  select(tree.points + node.begin, node.end - node.begin, middle - node.begin, node.axis);
  tree.nodes[id + 1].begin = node.begin, tree.nodes[id + 1].end = middle;
  tree.nodes[node.right].begin = middle, tree.nodes[node.right].end = node.end;
  return true;
}

void build(KdTree& tree, int32_t id, Index leaf_size) {
  if (!split(tree, id, leaf_size)) return;
  build(tree, id + 1, leaf_size);
  build(tree, tree.nodes[id].right, leaf_size);
}

}  // namespace

KdTree::KdTree(const float* xyz, Index count, Index leaf_size)
    : num_leaves(divide_up(count, leaf_size)), points(count), nodes(2 * num_leaves) {
  if (count == 0) return;
  for (Index i = 0; i < count; ++i) points[i] = {{xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]}, int32_t(i)};
  nodes[0].begin = 0, nodes[0].end = count;

  const Index threads = threads_for(20 * count);
  std::vector<int32_t> roots{0};
  while (!roots.empty() && Index(roots.size()) < threads) {
    parallel_for(roots.size(), threads, [&](Index i) { split(*this, roots[i], leaf_size); });
    std::vector<int32_t> children;
    for (int32_t id : roots) {
      if (nodes[id].right) children.insert(children.end(), {id + 1, nodes[id].right});
    }
    roots = children;
  }
  parallel_for(roots.size(), threads, [&](Index i) { build(*this, roots[i], leaf_size); });

  for (Index id = 0; id < 2 * num_leaves - 1; ++id) {
    if (nodes[id].right) nodes[id].split = nodes[nodes[id].right].low[nodes[id].axis];
  }
}

}  // namespace pointasnl
