// The k nearest points, and the first k within a ball.
#include <cmath>

#include "tree_walk.h"

namespace pointasnl {
namespace {

using Outputs = std::initializer_list<const void*>;

// Calls write(query, key_at) for every query, where key_at(rank) gives its k lowest keys in rising order.
// keys_of(distances, index) must not fall as either argument grows: a box is judged by its least of both.
template <class Lowest, class KeysOf, class Write>
void search_with(Clouds points, Clouds queries, Index k, Outputs outputs, KeysOf keys_of, Write write) {
  for_packets(points, queries, 2000 + 100 * k, [&] {
    return [&, lowest = Lowest(std::min(k, points.count))](const KdTree& tree, const Packet& packet) mutable {
      for (const void* output : outputs) packet.prefetch(output, k);
      lowest.clear();
      packet.walk(
          tree,
          [&](const KdTree::Node& box) {
            return less_bits(keys_of(packet.distances_to(box), box.lowest_index), lowest.limit());
          },
          [&](const KdTree::Point* points, Index count) {
            lowest.offer(count, [&](Index i) { return keys_of(packet.distances_to(points[i]), points[i].index); });
          });
      lowest.finish();
      for (int lane = 0; lane < packet.count; ++lane)
        write(packet.queries[lane], [&](Index rank) { return rank < points.count ? lowest.key(lane, rank) : kNoKey; });
    };
  });
}

template <class KeysOf, class Write>
void search(Clouds points, Clouds queries, Index k, Outputs outputs, KeysOf keys_of, Write write) {
  if (k == 0 || queries.count == 0 || points.count == 0) return;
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
