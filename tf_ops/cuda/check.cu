// Checks the CUDA kernels against the CPU kernels, and times both. It needs no TensorFlow.
// `check quick` takes small clouds only, which suits compute-sanitizer.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "device.cuh"

namespace pointasnl {
namespace {

void require(cuda::Error error) {
  if (!error) return;
  std::fprintf(stderr, "CUDA failed: %s\n", error);
  std::exit(2);
}
void require(cudaError_t error) { require(error == cudaSuccess ? nullptr : cudaGetErrorString(error)); }

// The same array on the host and on the device.
template <class T>
struct Twin {
  explicit Twin(Index size) : host(size) { require(cudaMalloc(&device, bytes())); }
  ~Twin() { cudaFree(device); }
  size_t bytes() const { return host.size() * sizeof(T); }
  bool equal() const {
    std::vector<T> copy(host.size());
    require(cudaMemcpy(copy.data(), device, bytes(), cudaMemcpyDeviceToHost));
    return copy == host;
  }
  std::vector<T> host;
  T* device = nullptr;
};

struct Cloud : Twin<float> {
  // A lattice is full of ties and of repeated points.
  Cloud(Index batch, Index count, bool lattice) : Twin(3 * batch * count), batch(batch), count(count) {
    std::mt19937 random(count);
    for (float& value : host) value = lattice ? random() % 8 / 8.f : random() / 4294967296.f;
    require(cudaMemcpy(device, host.data(), bytes(), cudaMemcpyHostToDevice));
  }
  Clouds on_host() const { return {host.data(), batch, count}; }
  Clouds on_device() const { return {device, batch, count}; }
  Index batch, count;
};

// Sampling as it is commonly written, to time ours against: distances in global memory, and a tree of barriers.
__global__ void sample_plainly(Clouds points, Index num_samples, float* distances, int32_t* samples) {
  __shared__ cuda::Key keys[512];
  const float* xyz = points.xyz + 3 * points.count * blockIdx.x;
  distances += points.count * blockIdx.x;
  unsigned last = 0;
  for (Index round = 0; round < num_samples; ++round) {
    if (threadIdx.x == 0) samples[num_samples * blockIdx.x + round] = last;
    cuda::Key best = 0;
    for (Index i = threadIdx.x; i < points.count; i += 512) {
      const float distance = cuda::squared_distance(cuda::point_at(xyz, i), cuda::point_at(xyz, last));
      distances[i] = round ? fminf(distances[i], distance) : distance;
      best = max(best, cuda::make_key(distances[i], ~unsigned(i)));
    }
    keys[threadIdx.x] = best;
    for (unsigned half = 256; half > 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) keys[threadIdx.x] = max(keys[threadIdx.x], keys[threadIdx.x + half]);
    }
    __syncthreads();
    last = ~unsigned(keys[0]);
    __syncthreads();
  }
}

int repeats = 20, failures = 0;

template <class Work>
double milliseconds(Work work) {
  if (repeats > 1) work();
  require(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) work();
  require(cudaDeviceSynchronize());
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / repeats;
}

void check(Index batch, Index num_points, Index num_queries, Index k, bool lattice) {
  Cloud points(batch, num_points, lattice), queries(batch, num_queries, lattice);
  const Clouds p = points.on_host(), q = queries.on_host(), dp = points.on_device(), dq = queries.on_device();
  const Index per_bin = divide_up(k, 32);
  Twin<int32_t> samples(batch * num_queries), found(batch * num_queries * k),
      bins(batch * num_points * kDirections * per_bin);
  Twin<float> distances(batch * num_queries * k), scratch(batch * num_points);
  const float radius = lattice ? 0.25f : 2 / std::cbrt(float(num_points));

  const auto row = [&](const char* name, auto on_cpu, auto on_gpu, auto equal) {
    const double cpu = milliseconds(on_cpu), gpu = milliseconds([&] { require(on_gpu()); });
    const bool same = equal();
    failures += !same;
    std::printf("| %s | %ld x %ld%s | %ld | %ld | %.3f | %.3f | %s |\n", name, long(batch), long(num_points),
                lattice ? ", lattice" : "", long(num_queries), long(k), cpu, gpu, same ? "yes" : "NO");
  };
  const auto sample_on_cpu = [&] { farthest_point_sample(p, num_queries, samples.host.data()); };
  row(
      "sampling", sample_on_cpu,
      [&] { return cuda::farthest_point_sample(nullptr, dp, num_queries, scratch.device, samples.device); },
      [&] { return samples.equal(); });
  row(
      "plain sampling", sample_on_cpu,
      [&] {
        return cuda::launch(sample_plainly, nullptr, batch, 512, dp, num_queries, scratch.device, samples.device);
      },
      [&] { return samples.equal(); });
  row(
      "kNN", [&] { knn(p, q, k, distances.host.data(), found.host.data()); },
      [&] { return cuda::knn(nullptr, dp, dq, k, distances.device, found.device); },
      [&] { return found.equal() && distances.equal(); });
  row(
      "ball query", [&] { ball_query(p, q, radius, k, found.host.data()); },
      [&] { return cuda::ball_query(nullptr, dp, dq, radius, k, found.device); }, [&] { return found.equal(); });
  row(
      "directions", [&] { directional_neighbors(p, radius, per_bin, k % 3, bins.host.data()); },
      [&] { return cuda::directional_neighbors(nullptr, dp, radius, per_bin, k % 3, bins.device); },
      [&] { return bins.equal(); });
}

}  // namespace
}  // namespace pointasnl

int main(int count, char** arguments) {
  using namespace pointasnl;
  const bool quick = count > 1 && std::string(arguments[1]) == "quick";
  if (quick) repeats = 1;
  std::puts("| Op | Points | Queries | k | CPU, ms | GPU, ms | Equal |\n|---|---|--:|--:|--:|--:|---|");
  for (bool lattice : {false, true}) {
    check(2, 5, 9, 40, lattice);
    check(3, 333, 13, 70, lattice);
    check(1, 1100, 7, 3, lattice);
    check(1, 10300, 5, 32, lattice);
    if (quick) continue;
    check(16, 1024, 512, 32, lattice);
    check(6, 8192, 1024, 32, lattice);
    check(6, 8192, 8192, 16, lattice);
  }
  return failures > 0;
}
