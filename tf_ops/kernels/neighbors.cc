// Neighbour search. Nearby queries walk the tree together, one in each lane of a vector.
#include <cmath>
#include <vector>

#include "geometry.h"
#include "kd_tree.h"
#include "lowest_keys.h"
#include "threads.h"

namespace pointasnl {
namespace {

constexpr Index kLeafSize = 8;      // Fills a packet.
constexpr Index kMostScanned = 32;  // Scanning this many points is cheaper than telling their boxes apart.

struct Packet {
  KeyFloats xyz[3];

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
};

// `keys_of(distances, index)` must not fall as either argument grows: a box is judged by its least of both.
template <class Lowest, class KeysOf>
void walk(const KdTree& tree, const Packet& packet, KeysOf keys_of, Lowest& lowest) {
  float middle[3] = {};
  for (int axis = 0; axis < 3; ++axis) {
    for (int lane = 0; lane < kKeyLanes; ++lane) middle[axis] += packet.xyz[axis][lane] / kKeyLanes;
  }
  lowest.clear();
  int32_t stack[64] = {0};
  for (int depth = tree.num_leaves > 0; depth > 0;) {
    const int32_t id = stack[--depth];
    const KdTree::Node& node = tree.nodes[id];
    if (!less_bits(keys_of(packet.distances_to(node), node.lowest_index), lowest.limit())) continue;
    if (node.end - node.begin > kMostScanned) {
      const bool right_first = middle[node.axis] > node.split;
      stack[depth + right_first] = node.right;
      stack[depth + !right_first] = id + 1;
      depth += 2;
    } else {
      const KdTree::Point* points = tree.points + node.begin;
      lowest.offer(node.end - node.begin,
                   [&](Index i) { return keys_of(packet.distances_to(points[i]), points[i].index); });
    }
  }
  lowest.finish();
}

// Calls write(query, key_at) for every query, where key_at(rank) gives its k lowest keys in rising order. Queries come
// in no useful order, so the rows that it writes to, in these (batch, queries, k) outputs, are fetched beforehand.
using Outputs = std::initializer_list<const void*>;

template <class Lowest, class KeysOf, class Write>
void search_with(Clouds points, Clouds queries, Index k, Outputs outputs, KeysOf keys_of, Write write) {
  // The queries' tree serves only to put nearby queries side by side.
  const Index trees_per_cloud = points.xyz == queries.xyz && points.count == queries.count ? 1 : 2;
  std::vector<KdTree> trees(points.batch * trees_per_cloud);
  parallel_for(trees.size(), threads_for(points.batch * (points.count + queries.count) * 50), [&](Index i) {
    const Clouds& source = i < points.batch ? points : queries;
    trees[i] = KdTree(source.cloud(i % points.batch), source.count, kLeafSize);
  });

  const Index packets = divide_up(queries.count, kKeyLanes);
  parallel_ranges(points.batch * packets, 2000 + 100 * k, [&](Range range) {
    Lowest lowest(k);
    for (Index i = range.begin; i < range.end; ++i) {
      const Index cloud = i / packets, first = i % packets * kKeyLanes;
      const int count = std::min<Index>(kKeyLanes, queries.count - first);
      const KdTree::Point* members = trees[(trees_per_cloud - 1) * points.batch + cloud].points + first;
      Packet packet;
      for (int lane = 0; lane < kKeyLanes; ++lane) {
        for (int axis = 0; axis < 3; ++axis) packet.xyz[axis][lane] = members[std::min(lane, count - 1)].xyz[axis];
      }
      for (const void* output : outputs) {
        for (int lane = 0; lane < count; ++lane)
          prefetch_row(static_cast<const float*>(output) + (cloud * queries.count + members[lane].index) * k, k);
      }
      walk(trees[cloud], packet, keys_of, lowest);
      for (int lane = 0; lane < count; ++lane) {
        write(cloud * queries.count + members[lane].index, [&](Index rank) { return lowest.key(lane, rank); });
      }
    }
  });
}

template <class KeysOf, class Write>
void search(Clouds points, Clouds queries, Index k, Outputs outputs, KeysOf keys_of, Write write) {
  if (k == 0 || queries.count == 0) return;
  if (k <= 4) return search_with<FewLowestKeys<4>>(points, queries, k, outputs, keys_of, write);
  if (k <= 16) return search_with<FewLowestKeys<16>>(points, queries, k, outputs, keys_of, write);
  if (k <= 32) return search_with<FewLowestKeys<32>>(points, queries, k, outputs, keys_of, write);
  if (k <= 64) return search_with<FewLowestKeys<64>>(points, queries, k, outputs, keys_of, write);
  search_with<ManyLowestKeys>(points, queries, k, outputs, keys_of, write);
}

}  // namespace

void knn(Clouds points, Clouds queries, Index k, float* distances, int32_t* neighbors) {
  const Index found = std::min(k, points.count);
  const auto by_distance = [](KeyFloats distances, int32_t index) { return make_keys(distances, index); };
  search(points, queries, k, {distances, neighbors}, by_distance, [=](Index query, auto key_at) {
    for (Index rank = 0; rank < found; ++rank) {
      distances[query * k + rank] = distance_of(key_at(rank));
      neighbors[query * k + rank] = index_of(key_at(rank));
    }
    for (Index rank = found; rank < k; ++rank) distances[query * k + rank] = INFINITY, neighbors[query * k + rank] = 0;
  });
}

void ball_query(Clouds points, Clouds queries, float radius, Index k, int32_t* neighbors) {
  const Keys rim = make_keys(KeyFloats{} + radius * radius, 0);
  const auto by_index_if_inside = [rim](KeyFloats distances, int32_t index) {
    return make_keys(distances, 0) < rim ? make_keys(KeyFloats{}, index) : Keys{} + kNoKey;
  };
  search(points, queries, k, {neighbors}, by_index_if_inside, [=](Index query, auto key_at) {
    const int32_t first = key_at(0) < kNoKey ? index_of(key_at(0)) : 0;
    for (Index rank = 0; rank < k; ++rank) {
      neighbors[query * k + rank] = key_at(rank) < kNoKey ? index_of(key_at(rank)) : first;
    }
  });
}

}  // namespace pointasnl
