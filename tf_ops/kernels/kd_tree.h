#pragma once

#include "index.h"
#include "memory.h"

namespace pointasnl {

// A balanced tree in which every leaf but the last is full. Equal coordinates are split by index, so repeated
// points and flat clouds give the same shape of tree as any other cloud.
struct KdTree {
  struct alignas(16) Point {
    float xyz[3];
    int32_t index;
  };

  struct Node {
    float low[3], high[3];
    int32_t lowest_index;
    int32_t begin, end;  // Its points.
    int32_t right;       // The left child is the next node. Zero in a leaf.
    int32_t axis;
    float split;
  };

  KdTree() = default;
  KdTree(const float* xyz, Index count, Index leaf_size);

  Index num_leaves = 0;
  Buffer<Point> points;  // Leaf by leaf.
  Buffer<Node> nodes;    // 2 * num_leaves - 1, depth first.
};

}  // namespace pointasnl
