// The nearest points in each of 16 directions.
#include "tree_walk.h"

namespace pointasnl {
namespace {

typedef int64_t KeyMask __attribute__((vector_size(8 * kKeyLanes)));

class DirectionalSearch {
 public:
  DirectionalSearch(float radius, Index per_bin, int up_axis)
      : rim_(make_keys(KeyFloats{} + radius * radius, 0)),
        per_bin_(per_bin),
        up_axis_(up_axis),
        best_(kDirections * per_bin) {}

  void search(const KdTree& tree, const Packet& packet) {
    std::fill_n(&best_[0], kDirections * per_bin_, rim_);
    packet.walk(
        tree,
        [&](const KdTree::Node& box) {
          return less_bits(make_keys(packet.distances_to(box), 0), rim_) && !is_one_known_position(box, packet);
        },
        [&](const KdTree::Point* points, Index count) {
          int32_t inside[kMostScanned + 1], found = 0;
          for (Index i = 0; i < count; ++i) {
            inside[found] = i;
            found += less_bits(make_keys(packet.distances_to(points[i]), 0), rim_) != 0;
          }
          if (per_bin_ == 1) return offer<true>(packet, points, inside, found);
          offer<false>(packet, points, inside, found);
        });
  }

  // The neighbour in a slot, or else `fallback`.
  int32_t neighbor(int lane, Index slot, int32_t fallback) const {
    const double key = best_[slot][lane];
    return key < rim_[0] ? index_of(key) : fallback;
  }

 private:
  // Keeps many repeats of one point from costing quadratic time: once a box holds a single position, its points can
  // matter only while the first of them would still be kept.
  bool is_one_known_position(const KdTree::Node& box, const Packet& packet) const {
    if (box.low[0] != box.high[0] || box.low[1] != box.high[1] || box.low[2] != box.high[2]) return false;
    const auto [keys, bins] = classify(packet, {{box.low[0], box.low[1], box.low[2]}, box.lowest_index});
    for (int lane = 0; lane < kKeyLanes; ++lane) {
      if (keys[lane] < best_[(bins[lane] + 1) * per_bin_ - 1][lane]) return false;
    }
    return true;
  }

  ALWAYS_INLINE std::pair<Keys, KeyMask> classify(const Packet& packet, const KdTree::Point& point) const {
    const auto offset = [&](int axis) { return point.xyz[axis] - packet.xyz[axis]; };
    const KeyFloats w = offset(up_axis_), u = offset(up_axis_ == 2 ? 0 : up_axis_ + 1),
                    v = offset(up_axis_ ? up_axis_ - 1 : 2);
    const auto bins = ((w < 0) & 8) | ((v < 0) & 4) | ((u < 0) & 2) | ((max(u, -u) < max(v, -v)) & 1);
    const Keys keys = make_keys(packet.distances_to(point), point.index);
    return {keys > make_keys(KeyFloats{}, INT32_MAX) ? keys : rim_, __builtin_convertvector(bins, KeyMask)};
  }

  template <bool single>
  ALWAYS_INLINE void offer(const Packet& packet, const KdTree::Point* points, const int32_t* chosen, Index count) {
    const Index per_bin = single ? 1 : per_bin_;
    const Keys rim = rim_;
    Keys* __restrict best = best_;
    for (Index i = 0; i < count; ++i) {
      const auto [keys, bins] = classify(packet, points[chosen[i]]);
      UNROLL for (int bin = 0; bin < kDirections; ++bin) {
        Keys rising = bins == bin ? keys : rim;
        for (Index rank = 0; rank < per_bin; ++rank) put_in_order(best[bin * per_bin + rank], rising);
      }
    }
  }

  Keys rim_;
  Index per_bin_;
  int up_axis_;
  Buffer<Keys> best_;
};

}  // namespace

void directional_neighbors(Clouds points, float radius, Index per_bin, int up_axis, int32_t* neighbors) {
  const Index width = kDirections * per_bin;
  for_packets(points, points, 4000 * per_bin, [&] {
    return [=, search = DirectionalSearch(radius, per_bin, up_axis)](const KdTree& tree, const Packet& packet) mutable {
      packet.prefetch(neighbors, width);
      search.search(tree, packet);
      for (int lane = 0; lane < packet.count; ++lane) {
        const Index query = packet.queries[lane], own = query % points.count;
        for (Index slot = 0; slot < width; ++slot) neighbors[query * width + slot] = search.neighbor(lane, slot, own);
      }
    };
  });
}

}  // namespace pointasnl
