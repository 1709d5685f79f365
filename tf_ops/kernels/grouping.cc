#include "grouping.h"

#include <algorithm>
#include <cmath>

#include "simd.h"
#include "threads.h"

namespace pointasnl {
namespace {

Index cycles_per_center(const Neighbors& neighbors, Index width) { return neighbors.count * (4 + width / 4); }

// Calls body(center, its indices, its cloud's values).
template <class Body>
void gather(Neighbors neighbors, const float* values, Index width, Body body) {
  parallel_ranges(neighbors.all_centers(), cycles_per_center(neighbors, width), [&](Range range) {
    for (Index center = range.begin; center < range.end; ++center) {
      body(center, neighbors.of(center), values + neighbors.first_point(center) * width);
    }
  });
}

// Calls body(center, its indices, its cloud's gradient). One thread takes a whole cloud, which fixes the order of sums.
template <class Body>
void scatter(Neighbors neighbors, float* gradient, Index width, Body body) {
  const Index threads = threads_for(neighbors.all_centers() * cycles_per_center(neighbors, width));
  parallel_for(neighbors.batch, threads, [&](Index cloud) {
    float* target = gradient + cloud * neighbors.points * width;
    std::fill_n(target, neighbors.points * width, 0.f);
    for (Index center = cloud * neighbors.centers; center < (cloud + 1) * neighbors.centers; ++center) {
      body(center, neighbors.of(center), target);
    }
  });
}

}  // namespace

void group(Neighbors neighbors, const float* values, Index width, float* output) {
  const Index count = neighbors.count;
  gather(neighbors, values, width, [=](Index center, const int32_t* indices, const float* cloud) {
    for (Index k = 0; k < count; ++k)
      copy_row(cloud + indices[k] * width, output + (center * count + k) * width, width);
  });
}

void group_gradient(Neighbors neighbors, const float* output_gradient, Index width, float* values_gradient) {
  const Index count = neighbors.count;
  scatter(neighbors, values_gradient, width, [=](Index center, const int32_t* indices, float* cloud) {
    for (Index k = 0; k < count; ++k) {
      add_row(output_gradient + (center * count + k) * width, cloud + indices[k] * width, width);
    }
  });
}

void group_sum(Neighbors neighbors, const float* values, const float* weights, Index width, float* output) {
  const Index count = neighbors.count;
  gather(neighbors, values, width, [=](Index center, const int32_t* indices, const float* cloud) {
    for_vectors(width, [=](Index c, auto lanes) {
      Floats sum{};
      for (Index k = 0; k < count; ++k) sum += weights[center * count + k] * lanes.load(cloud + indices[k] * width + c);
      lanes.store(output + center * width + c, sum);
    });
  });
}

void group_sum_gradient(Neighbors neighbors, const float* values, const float* weights, const float* output_gradient,
                        Index width, float* values_gradient, float* weights_gradient) {
  const Index count = neighbors.count;
  gather(neighbors, values, width, [=](Index center, const int32_t* indices, const float* cloud) {
    for (Index k = 0; k < count; ++k) {
      Floats sum{};
      for_vectors(width, [&](Index c, auto lanes) {
        sum += lanes.load(output_gradient + center * width + c) * lanes.load(cloud + indices[k] * width + c);
      });
      weights_gradient[center * count + k] = across_lanes(sum, [](Floats a, Floats b) { return a + b; })[0];
    }
  });
  scatter(neighbors, values_gradient, width, [=](Index center, const int32_t* indices, float* cloud) {
    for (Index k = 0; k < count; ++k) {
      add_row(output_gradient + center * width, cloud + indices[k] * width, width, weights[center * count + k]);
    }
  });
}

void group_max(Neighbors neighbors, const float* values, Index width, float* output) {
  const Index count = neighbors.count;
  gather(neighbors, values, width, [=](Index center, const int32_t* indices, const float* cloud) {
    float* top = output + center * width;
    std::fill_n(top, width, -INFINITY);
    for (Index first = 0; first < count; first += 16) {  // Few enough rows to read side by side.
      const Index last = std::min(first + 16, count);
      for_vectors(width, [=](Index c, auto lanes) {
        Floats best = lanes.load(top + c);
        for (Index k = first; k < last; ++k) best = max(best, lanes.load(cloud + indices[k] * width + c));
        lanes.store(top + c, best);
      });
    }
  });
}

void group_max_gradient(Neighbors neighbors, const float* values, const float* output, const float* output_gradient,
                        Index width, float* values_gradient) {
  const Index count = neighbors.count;
  scatter(neighbors, values_gradient, width, [=](Index center, const int32_t* indices, float* target) {
    const float* cloud = values + (target - values_gradient);
    for_vectors(width, [=](Index c, auto lanes) {
      const Floats top = lanes.load(output + center * width + c);
      Ints ties{};
      for (Index k = 0; k < count; ++k) ties -= lanes.load(cloud + indices[k] * width + c) == top;
      const Floats share = lanes.load(output_gradient + center * width + c) / __builtin_convertvector(ties, Floats);
      for (Index k = 0; k < count; ++k) {
        const Index at = indices[k] * width + c;
        lanes.store(target + at, lanes.load(target + at) + (lanes.load(cloud + at) == top ? share : Floats{}));
      }
    });
  });
}

}  // namespace pointasnl
