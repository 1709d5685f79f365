// What the CUDA kernels share.
#pragma once

#include "geometry.h"

namespace pointasnl::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

// A squared distance's bits above an index: comparing keys compares distances, and breaks ties by index.
using Key = unsigned long long;
constexpr Key kNoKey = ~Key(0);

__device__ inline Key make_key(float distance, unsigned index) { return Key(__float_as_uint(distance)) << 32 | index; }

__device__ inline float3 point_at(const float* xyz, Index i) { return {xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]}; }

// The intrinsics keep the compiler from fusing a product and a sum, which would round unlike the CPU kernels.
__device__ inline float squared_distance(float3 a, float3 b) {
  const float dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z;
  return __fadd_rn(__fadd_rn(__fmul_rn(dx, dx), __fmul_rn(dy, dy)), __fmul_rn(dz, dz));
}

#ifdef __CUDACC__  // The tests bring their own, which runs a kernel on the CPU.
template <class... Arguments>
Error launch(void (*kernel)(Arguments...), void* stream, Index blocks, int threads, Arguments... arguments) {
  if (blocks == 0) return nullptr;
  if (blocks > INT32_MAX) return "too many queries";
  kernel<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(arguments...);
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
#endif

}  // namespace pointasnl::cuda
