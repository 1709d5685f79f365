// Neighbour search by brute force, one warp a query. No distance ever leaves the registers.
#include <cmath>

#include "device.cuh"

namespace pointasnl::cuda {
namespace {

constexpr int kWarpsPerBlock = 8;

struct Query {
  __device__ Query(Clouds points, Clouds queries)
      : number(Index(blockIdx.x) * kWarpsPerBlock + threadIdx.x / kWarp),
        lane(threadIdx.x % kWarp),
        exists(number < queries.batch * queries.count) {
    if (!exists) return;
    position = point_at(queries.xyz, number);
    cloud = points.xyz + 3 * (number / queries.count) * points.count;
  }

  __device__ float distance_to(Index i) const { return squared_distance(point_at(cloud, i), position); }

  Index number;
  int lane;
  bool exists;
  float3 position;
  const float* cloud;
};

template <class... Arguments>
Error launch_for(Clouds queries, void (*kernel)(Arguments...), void* stream, Arguments... arguments) {
  const Index blocks = divide_up(queries.batch * queries.count, kWarpsPerBlock);
  return launch(kernel, stream, blocks, kWarpsPerBlock * kWarp, arguments...);
}

// The lanes hold the best keys in order, and each pass over the cloud finds the next 32.
__global__ void find_nearest(Clouds points, Clouds queries, Index k, float* distances, int32_t* neighbors) {
  const Query query(points, queries);
  if (!query.exists) return;
  Key lowest = 0;
  for (Index first_rank = 0; first_rank < k; first_rank += kWarp) {
    const int last_lane = int(k - first_rank < kWarp ? k - first_rank : kWarp) - 1;
    Key best = kNoKey, limit = kNoKey;
    for (Index first = 0; first < points.count && first_rank < points.count; first += kWarp) {
      const Index i = first + query.lane;
      const Key key = i < points.count ? make_key(query.distance_to(i), i) : kNoKey;
      unsigned offers = __ballot_sync(kAllLanes, key >= lowest && key < limit);
      if (!offers) continue;
      for (; offers; offers &= offers - 1) {
        const Key offer = __shfl_sync(kAllLanes, key, __ffs(offers) - 1), before = __shfl_up_sync(kAllLanes, best, 1);
        if (offer < best) best = query.lane > 0 && offer < before ? before : offer;
      }
      limit = __shfl_sync(kAllLanes, best, last_lane);
    }
    if (query.lane <= last_lane) {
      const Index at = query.number * k + first_rank + query.lane;
      distances[at] = best == kNoKey ? INFINITY : __uint_as_float(best >> 32);
      neighbors[at] = best == kNoKey ? 0 : int32_t(best);
    }
    lowest = limit + 1;
  }
}

__global__ void find_in_ball(Clouds points, Clouds queries, float rim, Index k, int32_t* neighbors) {
  const Query query(points, queries);
  if (!query.exists) return;
  neighbors += query.number * k;
  Index found = 0, first_hit = 0;
  for (Index first = 0; first < points.count && found < k; first += kWarp) {
    const Index i = first + query.lane;
    const bool inside = i < points.count && query.distance_to(i) < rim;
    const unsigned hits = __ballot_sync(kAllLanes, inside);
    if (found == 0 && hits) first_hit = first + __ffs(hits) - 1;
    const Index rank = found + __popc(hits & ((1u << query.lane) - 1));
    if (inside && rank < k) neighbors[rank] = i;
    found += __popc(hits);
  }
  for (Index rank = found + query.lane; rank < k; rank += kWarp) neighbors[rank] = first_hit;
}

// Each pass over the cloud finds the next point of every bin.
__global__ void find_by_direction(Clouds points, float rim, Index per_bin, int up_axis, int32_t* neighbors) {
  __shared__ Key all_best[kWarpsPerBlock][kDirections], all_taken[kWarpsPerBlock][kDirections];
  const Query query(points, points);
  if (!query.exists) return;
  Key *best = all_best[threadIdx.x / kWarp], *taken = all_taken[threadIdx.x / kWarp];
  const bool has_bin = query.lane < kDirections;
  const float* center = points.xyz + 3 * query.number;
  if (has_bin) best[query.lane] = make_key(0, ~0u);  // Above every point at distance 0.
  for (Index rank = 0; rank < per_bin; ++rank) {
    if (has_bin) taken[query.lane] = best[query.lane], best[query.lane] = kNoKey;
    __syncwarp();
    for (Index i = query.lane; i < points.count; i += kWarp) {
      const float distance = query.distance_to(i);
      if (!(distance < rim)) continue;
      const auto offset = [&](int axis) { return query.cloud[3 * i + axis % 3] - center[axis % 3]; };
      const float w = offset(up_axis), u = offset(up_axis + 1), v = offset(up_axis + 2);
      const int bin = 8 * (w < 0) + 4 * (v < 0) + 2 * (u < 0) + (fabsf(u) < fabsf(v));
      if (make_key(distance, i) > taken[bin]) atomicMin(best + bin, make_key(distance, i));
    }
    __syncwarp();
    if (has_bin) {
      const Key key = best[query.lane];
      neighbors[(query.number * kDirections + query.lane) * per_bin + rank] =
          int32_t(key == kNoKey ? query.number % points.count : key);
    }
  }
}

}  // namespace

Error knn(void* stream, Clouds points, Clouds queries, Index k, float* distances, int32_t* neighbors) {
  return launch_for(queries, find_nearest, stream, points, queries, k, distances, neighbors);
}

Error ball_query(void* stream, Clouds points, Clouds queries, float radius, Index k, int32_t* neighbors) {
  return launch_for(queries, find_in_ball, stream, points, queries, radius * radius, k, neighbors);
}

Error directional_neighbors(void* stream, Clouds points, float radius, Index per_bin, int up_axis, int32_t* neighbors) {
  return launch_for(points, find_by_direction, stream, points, radius * radius, per_bin, up_axis, neighbors);
}

}  // namespace pointasnl::cuda
