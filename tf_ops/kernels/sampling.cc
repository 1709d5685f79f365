// Farthest point sampling. Points lie in spatial buckets that each know their farthest point, and a new sample
// visits only the buckets that it can bring closer.
#include <algorithm>
#include <cmath>

#include "geometry.h"
#include "kd_tree.h"
#include "simd.h"
#include "threads.h"

namespace pointasnl {
namespace {

struct Farthest {
  float distance;
  int32_t index;
};

// The lowest index among the entries whose distance is the largest of `top`'s lanes.
ALWAYS_INLINE Farthest farthest(Floats top, const float* distances, const int32_t* indices, Index count) {
  top = across_lanes(top, [](Floats a, Floats b) { return max(a, b); });
  Ints lowest = Ints{} + INT32_MAX;
  for (Index i = 0; i < count; i += kLanes) {
    lowest = load(distances + i) == top ? min(lowest, load<Ints>(indices + i)) : lowest;
  }
  return {top[0], across_lanes(lowest, [](Ints a, Ints b) { return min(a, b); })[0]};
}

class Sampler {
 public:
  Sampler(const float* xyz, Index count) {
    while (bucket_size_ * bucket_size_ < count) bucket_size_ *= 2;
    const KdTree tree(xyz, count, bucket_size_);
    num_points_ = tree.num_leaves * bucket_size_;
    num_buckets_ = round_up(tree.num_leaves, kLanes);

    // Padding has a negative distance, which nothing lowers and nothing chooses.
    xyz_ = Buffer<>::zeros(3 * num_points_);
    distances_ = Buffer<>(num_points_);
    indices_ = Buffer<int32_t>::zeros(num_points_);
    std::fill(&distances_[0], distances_ + count, INFINITY);
    std::fill(distances_ + count, distances_ + num_points_, -1.f);
    for (Index i = 0; i < count; ++i) {
      for (int axis = 0; axis < 3; ++axis) xyz_[axis * num_points_ + i] = tree.points[i].xyz[axis];
      indices_[i] = tree.points[i].index;
    }

    boxes_ = Buffer<>::zeros(6 * num_buckets_);
    bucket_distances_ = Buffer<>(num_buckets_);
    bucket_indices_ = Buffer<int32_t>::zeros(num_buckets_);
    std::fill_n(&bucket_distances_[0], num_buckets_, -1.f);
    for (Index id = 0; id < 2 * tree.num_leaves - 1; ++id) {
      const KdTree::Node& node = tree.nodes[id];
      if (node.right) continue;
      const Index bucket = node.begin / bucket_size_;
      for (int axis = 0; axis < 3; ++axis) {
        boxes_[axis * num_buckets_ + bucket] = node.low[axis];
        boxes_[(3 + axis) * num_buckets_ + bucket] = node.high[axis];
      }
      bucket_distances_[bucket] = INFINITY;
      bucket_indices_[bucket] = node.lowest_index;
    }
    reached_ = Buffer<int32_t>(num_buckets_);
  }

  // Takes a sample, and returns the point that is then farthest from all samples.
  Farthest take(const float* sample) {
    const Floats position[3] = {splat(sample[0]), splat(sample[1]), splat(sample[2])};
    Index num_reached = 0;
    for (Index first = 0; first < num_buckets_; first += kLanes) {
      Floats gaps[3];
      UNROLL for (int axis = 0; axis < 3; ++axis) {
        const Floats low = load(boxes_ + axis * num_buckets_ + first);
        const Floats high = load(boxes_ + (3 + axis) * num_buckets_ + first);
        gaps[axis] = min(max(position[axis], low), high) - position[axis];
      }
      const Floats reach = gaps[0] * gaps[0] + gaps[1] * gaps[1] + gaps[2] * gaps[2];
      for (unsigned bits = less_bits(reach, load(bucket_distances_ + first)); bits; bits &= bits - 1) {
        reached_[num_reached++] = first + __builtin_ctz(bits);
      }
    }
    for (Index i = 0; i < num_reached; ++i) update(reached_[i], position);

    Floats top = splat(-1);
    for (Index first = 0; first < num_buckets_; first += kLanes) top = max(top, load(bucket_distances_ + first));
    return farthest(top, bucket_distances_, bucket_indices_, num_buckets_);
  }

 private:
  ALWAYS_INLINE void update(Index bucket, const Floats* position) {
    const Index begin = bucket * bucket_size_;
    Floats top = splat(-1);
    for (Index i = begin; i < begin + bucket_size_; i += kLanes) {
      const Floats dx = load(xyz_ + i) - position[0];
      const Floats dy = load(xyz_ + num_points_ + i) - position[1];
      const Floats dz = load(xyz_ + 2 * num_points_ + i) - position[2];
      const Floats distance = min(load(distances_ + i), dx * dx + dy * dy + dz * dz);
      store(distances_ + i, distance);
      top = max(top, distance);
    }
    const Farthest result = farthest(top, distances_ + begin, indices_ + begin, bucket_size_);
    bucket_distances_[bucket] = result.distance;
    bucket_indices_[bucket] = result.index;
  }

  Index bucket_size_ = 8 * kLanes, num_points_, num_buckets_;
  Buffer<> xyz_, distances_, boxes_, bucket_distances_;
  Buffer<int32_t> indices_, bucket_indices_, reached_;
};

}  // namespace

void farthest_point_sample(Clouds points, Index num_samples, int32_t* samples) {
  if (num_samples == 0) return;
  parallel_for(points.batch, threads_for(points.batch * (points.count * 50 + num_samples * 200)), [&](Index cloud) {
    const float* xyz = points.cloud(cloud);
    int32_t* chosen = samples + cloud * num_samples;
    std::fill_n(chosen, num_samples, 0);
    Sampler sampler(xyz, points.count);
    for (Index i = 1; i < num_samples; ++i) {
      const Farthest next = sampler.take(xyz + 3 * Index(chosen[i - 1]));
      if (next.distance == 0) break;
      chosen[i] = next.index;
    }
  });
}

}  // namespace pointasnl
