// The CUDA twins of kernels/geometry.h, with the same results. Every pointer is device memory, and each call returns
// the error of its launch, or null.
#pragma once

#include "../kernels/geometry.h"

namespace pointasnl::cuda {

using Error = const char*;

// scratch: (batch, points) floats.
Error farthest_point_sample(void* stream, Clouds points, Index num_samples, float* scratch, int32_t* samples);
Error knn(void* stream, Clouds points, Clouds queries, Index k, float* distances, int32_t* neighbors);
Error ball_query(void* stream, Clouds points, Clouds queries, float radius, Index k, int32_t* neighbors);
Error directional_neighbors(void* stream, Clouds points, float radius, Index per_bin, int up_axis, int32_t* neighbors);

}  // namespace pointasnl::cuda
