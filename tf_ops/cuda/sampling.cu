// Farthest point sampling, one block a cloud. Its time is latency, so the points stay in registers where they fit,
// and a round has one barrier.
#include <cmath>

#include "device.cuh"

namespace pointasnl::cuda {
namespace {

constexpr int kThreads = 512;

__device__ inline Key warp_max(Key key) {
#if __CUDA_ARCH__ >= 800
  const unsigned high = __reduce_max_sync(kAllLanes, unsigned(key >> 32));
  return Key(high) << 32 | __reduce_max_sync(kAllLanes, unsigned(key >> 32) == high ? unsigned(key) : 0);
#else
  for (int distance = kWarp / 2; distance > 0; distance /= 2) key = max(key, __shfl_xor_sync(kAllLanes, key, distance));
  return key;
#endif
}

// Each thread holds its first `held` points in registers, and the distances of the rest in `scratch`.
template <int held>
__global__ void __launch_bounds__(kThreads) sample(Clouds points, Index num_samples, float* scratch, int32_t* samples) {
  __shared__ Key warp_winners[2][kThreads / kWarp];  // Two, so that a fast warp cannot overwrite the last round's.
  const Index count = points.count;
  const float* xyz = points.xyz + 3 * count * blockIdx.x;
  scratch += count * blockIdx.x, samples += num_samples * blockIdx.x;

  float3 positions[held];
  float distances[held];
#pragma unroll
  for (int slot = 0; slot < held; ++slot) {
    const Index i = slot * kThreads + threadIdx.x;
    positions[slot] = point_at(xyz, i < count ? i : 0);
    distances[slot] = i < count ? INFINITY : 0;
  }
  for (Index i = held * kThreads + threadIdx.x; i < count; i += kThreads) scratch[i] = INFINITY;

  unsigned last = 0;
  for (Index round = 0; round < num_samples; ++round) {
    if (threadIdx.x == 0) samples[round] = last;
    const float3 newest = point_at(xyz, last);
    float farthest = 0;
    unsigned index = 0;  // Stays 0 where every position is taken.
#pragma unroll
    for (int slot = 0; slot < held; ++slot) {
      distances[slot] = fminf(distances[slot], squared_distance(positions[slot], newest));
      if (distances[slot] > farthest) farthest = distances[slot], index = slot * kThreads + threadIdx.x;
    }
    for (Index i = held * kThreads + threadIdx.x; i < count; i += kThreads) {
      const float distance = scratch[i] = fminf(scratch[i], squared_distance(point_at(xyz, i), newest));
      if (distance > farthest) farthest = distance, index = i;
    }
    Key* winners = warp_winners[round & 1];
    const Key winner = warp_max(make_key(farthest, ~index));  // Inverted, so that the lowest index is the largest.
    if (threadIdx.x % kWarp == 0) winners[threadIdx.x / kWarp] = winner;
    __syncthreads();
    last = ~unsigned(warp_max(winners[threadIdx.x % (kThreads / kWarp)]));
  }
}

}  // namespace

Error farthest_point_sample(void* stream, Clouds points, Index num_samples, float* scratch, int32_t* samples) {
  const auto kernel = points.count <= 2 * kThreads ? sample<2> : points.count <= 8 * kThreads ? sample<8> : sample<20>;
  return launch(kernel, stream, num_samples ? points.batch : 0, kThreads, points, num_samples, scratch, samples);
}

}  // namespace pointasnl::cuda
