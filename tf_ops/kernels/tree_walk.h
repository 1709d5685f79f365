// Searching a tree for several nearby queries at once, one in each lane of a vector.
#pragma once

#include <vector>

#include "geometry.h"
#include "kd_tree.h"
#include "lowest_keys.h"
#include "threads.h"

namespace pointasnl {

constexpr Index kLeafSize = 8;      // Fills a packet.
constexpr Index kMostScanned = 32;  // Scanning this many points is cheaper than telling their boxes apart.

struct Packet {
  KeyFloats xyz[3];
  Index queries[kKeyLanes];  // Numbered across the batch.
  int count;                 // The other lanes repeat the last query.

  ALWAYS_INLINE KeyFloats distances_to(const KdTree::Point& point) const {
    const KeyFloats dx = xyz[0] - point.xyz[0], dy = xyz[1] - point.xyz[1], dz = xyz[2] - point.xyz[2];
    return dx * dx + dy * dy + dz * dz;
  }

  // Rounding is monotonic, so no point in the box comes out nearer than this.
  ALWAYS_INLINE KeyFloats distances_to(const KdTree::Node& box) const {
    KeyFloats gaps[3];
    UNROLL for (int axis = 0; axis < 3; ++axis) {
      gaps[axis] = max(max(box.low[axis] - xyz[axis], xyz[axis] - box.high[axis]), KeyFloats{});
    }
    return gaps[0] * gaps[0] + gaps[1] * gaps[1] + gaps[2] * gaps[2];
  }

  // Packets come in no useful order, so it pays to fetch their rows of a (queries, width) output early.
  void prefetch(const void* output, Index width) const {
    for (int lane = 0; lane < count; ++lane)
      prefetch_row(static_cast<const float*>(output) + queries[lane] * width, width);
  }

  // Calls scan(points, their number) on every small box, nearer ones first, that is worth(box) a visit.
  template <class Worth, class Scan>
  ALWAYS_INLINE void walk(const KdTree& tree, Worth worth, Scan scan) const {
    int32_t stack[64];
    stack[0] = 0;
    for (int depth = tree.num_leaves > 0; depth > 0;) {
      const int32_t id = stack[--depth];
      const KdTree::Node& node = tree.nodes[id];
      if (!worth(node)) continue;
      if (node.end - node.begin <= kMostScanned) {
        scan(tree.points + node.begin, node.end - node.begin);
        continue;
      }
      const bool right_first = xyz[node.axis][0] > node.split;
      stack[depth + right_first] = node.right;
      stack[depth + !right_first] = id + 1;
      depth += 2;
    }
  }
};

// Calls search(the cloud's tree, packet) for all queries, where each thread has its own search = make_search().
template <class MakeSearch>
void for_packets(Clouds points, Clouds queries, Index cycles_each, MakeSearch make_search) {
  // The queries' tree serves only to put nearby queries side by side.
  const Index trees_per_cloud = points.xyz == queries.xyz && points.count == queries.count ? 1 : 2;
  std::vector<KdTree> trees(points.batch * trees_per_cloud);
  const auto build = [&](Index i) {
    const Clouds& source = i < points.batch ? points : queries;
    trees[i] = KdTree(source.cloud(i % points.batch), source.count, kLeafSize);
  };
  // One cloud's trees each use all threads, in turn.
  parallel_for(trees.size(), points.batch == 1 ? 1 : threads_for(points.batch * (points.count + queries.count) * 50),
               build);

  const Index packets = divide_up(queries.count, kKeyLanes);
  parallel_ranges(points.batch * packets, cycles_each, [&](Range range) {
    auto search = make_search();
    for (Index i = range.begin; i < range.end; ++i) {
      const Index cloud = i / packets, first = i % packets * kKeyLanes;
      const KdTree::Point* members = trees[(trees_per_cloud - 1) * points.batch + cloud].points + first;
      Packet packet;
      packet.count = std::min<Index>(kKeyLanes, queries.count - first);
      for (int lane = 0; lane < kKeyLanes; ++lane) {
        const KdTree::Point& member = members[std::min(lane, packet.count - 1)];
        for (int axis = 0; axis < 3; ++axis) packet.xyz[axis][lane] = member.xyz[axis];
        packet.queries[lane] = cloud * queries.count + member.index;
      }
      search(trees[cloud], packet);
    }
  });
}

}  // namespace pointasnl
