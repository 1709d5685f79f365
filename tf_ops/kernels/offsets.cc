// Descriptions of a neighbourhood from its offsets alone. Offsets are taken for kLanes points at a time.
#include <algorithm>
#include <cmath>

#include "matrix.h"
#include "neighborhoods.h"
#include "shared_sum.h"

namespace pointasnl {
namespace {

// The constants of ops/position_code.py and ops/local_shape.py.
constexpr float kReach = 5, kTermScale = 0.4f;
constexpr float kTypicalRadius = 0.06f, kFloor = 1e-4f;

ALWAYS_INLINE Floats sqrt(Floats value) {
#ifdef X86
  return X86(sqrt_ps)(value);
#elif defined(__aarch64__)
  return vsqrtq_f32(value);
#else
  for (int lane = 0; lane < kLanes; ++lane) value[lane] = std::sqrt(value[lane]);
  return value;
#endif
}

// Of positive, normal numbers, to 1e-7. With a mantissa m near 1, log m = 2 atanh((m - 1) / (m + 1)).
ALWAYS_INLINE Floats log(Floats value) {
  const Ints exponent = (Ints(value) - 0x3f3504f3) >> 23;
  const Floats mantissa = Floats(Bits(value) - (Bits(exponent) << 23));
  const Floats t = (mantissa - 1) / (mantissa + 1), s = t * t;
  const Floats series = 2 + s * (2.f / 3 + s * (2.f / 5 + s * (2.f / 7)));
  return __builtin_convertvector(exponent, Floats) / kLog2E + t * series;
}

struct Vectors {
  Floats x, y, z;
};

// offsets[k] leads from each of the points to its kth neighbour. Lanes beyond the points repeat the last.
ALWAYS_INLINE void take_offsets(Neighborhoods neighbors, const float* xyz, Range points, Index count,
                                Vectors* offsets) {
  alignas(64) float values[kMostOffsets][3][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const Index point = std::min(points.begin + lane, points.end - 1);
    const int32_t* indices = neighbors.of(point);
    const float x = xyz[3 * point], y = xyz[3 * point + 1], z = xyz[3 * point + 2];
    for (Index k = 0; k < count; ++k) {
      const float* other = xyz + 3 * Index(indices[k]);
      values[k][0][lane] = other[0] - x, values[k][1][lane] = other[1] - y, values[k][2][lane] = other[2] - z;
    }
  }
  for (Index k = 0; k < count; ++k) offsets[k] = {load(values[k][0]), load(values[k][1]), load(values[k][2])};
}

template <class Body>
ALWAYS_INLINE void for_blocks(Range range, Body body) {
  for (Index first = range.begin; first < range.end; first += kLanes)
    body(Range{first, std::min(first + kLanes, range.end)});
}

struct Terms {
  ALWAYS_INLINE Terms(Neighborhoods neighbors, const float* xyz, Range points) {
    Vectors offsets[kMostOffsets];
    take_offsets(neighbors, xyz, points, neighbors.count, offsets);
    for (Index k = 0; k < neighbors.count; ++k) {
      auto [x, y, z] = offsets[k];
      const Floats scale = kTermScale / sqrt(1 + (x * x + y * y + z * z) * (1 / (kReach * kReach)));
      x *= scale, y *= scale, z *= scale;
      const Floats terms[kOffsetTerms] = {x, y, z, x * x + y * y, z * z};
      std::memcpy(values[k], terms, sizeof terms);
    }
  }

  ALWAYS_INLINE Floats times(const Floats* weights, Index k, Index lane) const {
    Floats sum = values[k][0][lane] * weights[0];
    UNROLL for (int term = 1; term < kOffsetTerms; ++term)
      sum += values[k][term][lane] * weights[term];
    return sum;
  }

  alignas(64) float values[kMostOffsets][kOffsetTerms][kLanes];
};

template <class Lanes>
ALWAYS_INLINE void load_weights(const float* column, Index width, Lanes lanes, Floats* weights) {
  UNROLL for (int term = 0; term < kOffsetTerms; ++term)
    weights[term] = lanes.load(column + term * width);
}

ALWAYS_INLINE void measure(const Vectors* offsets, Index size, Floats* measures) {
  Floats mx{}, my{}, mz{}, xx{}, yy{}, zz{}, xy{}, xz{}, yz{};
  for (Index k = 0; k < size; ++k) {
    const auto [x, y, z] = offsets[k];
    mx += x, my += y, mz += z, xx += x * x, yy += y * y, zz += z * z, xy += x * y, xz += x * z, yz += y * z;
  }
  const float share = 1.f / size;
  const Floats zero{};
  mx *= share, my *= share, mz *= share;
  xx = xx * share - mx * mx, yy = yy * share - my * my, zz = zz * share - mz * mz;
  const Floats trace = max(xx + yy + zz, zero) + 1e-8f, inverse = 1 / trace;
  xx = max(xx, zero) * inverse + kFloor, yy = max(yy, zero) * inverse + kFloor, zz = max(zz, zero) * inverse + kFloor;
  xy = (xy * share - mx * my) * inverse, xz = (xz * share - mx * mz) * inverse, yz = (yz * share - my * mz) * inverse;
  const Floats minor_x = yy * zz - yz * yz, minor_y = xx * zz - xz * xz, minor_z = xx * yy - xy * xy;
  const Floats minors = max(minor_x + minor_y + minor_z, splat(kFloor * kFloor));
  const Floats determinant = xx * minor_x - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz);
  const Floats radius = sqrt(trace);
  measures[0] = log(radius * (1 / kTypicalRadius));
  measures[1] = log(max(determinant / minors, splat(kFloor))) * 0.5f + 2;
  measures[2] = 6 * sqrt(minors) - 2.5f;
  measures[3] = 2 * minor_z / minors - 1;
  measures[4] = 3 * sqrt(zz) - 1;
  measures[5] = 3 * mz / radius;
  measures[6] = 3 * sqrt(mx * mx + my * my) / radius - 1;
}

}  // namespace

void position_code(Neighborhoods neighbors, const float* xyz, const float* kernel, Index width, float* output) {
  parallel_ranges(neighbors.points, neighbors.count * (5 + width / 4), [=](Range range) {
    for_blocks(range, [=](Range points) {
      const Terms terms(neighbors, xyz, points);
      for_vectors(width, [&](Index c, auto lanes) {
        Floats weights[kOffsetTerms], best[kLanes];
        load_weights(kernel + c, width, lanes, weights);
        std::fill_n(best, kLanes, splat(-INFINITY));
        for (Index k = 0; k < neighbors.count; ++k) {
          UNROLL for (int lane = 0; lane < kLanes; ++lane)
            best[lane] = max(best[lane], terms.times(weights, k, lane));
        }
        UNROLL for (int lane = 0; lane < kLanes; ++lane) {
          if (lane < points.size()) lanes.store(output + (points.begin + lane) * width + c, best[lane]);
        }
      });
    });
  });
}

// Here the lanes stay the points, so that the winner's terms are picked from whole vectors.
void position_code_gradient(Neighborhoods neighbors, const float* xyz, const float* kernel,
                            const float* output_gradient, Index width, float* kernel_gradient) {
  const Index threads = threads_for(neighbors.points * neighbors.count * (5 + width / 2));
  SharedSum kernel_sum(kernel_gradient, 1, threads, kOffsetTerms * width);
  parallel_for(threads, threads, [&](Index task) {
    const auto sums = Buffer<Floats>::zeros(kOffsetTerms * width);
    const Buffer<> by_channel(width * kLanes);
    for_blocks(piece(neighbors.points, threads, task), [&](Range points) {
      const Terms terms(neighbors, xyz, points);
      transpose(points.size(), width, output_gradient + points.begin * width, width, by_channel, kLanes);
      for (Index c = 0; c < width; ++c) {
        Floats best = splat(-INFINITY), winner[kOffsetTerms] = {};
        for (Index k = 0; k < neighbors.count; ++k) {
          Floats values[kOffsetTerms], sum{};
          UNROLL for (int term = 0; term < kOffsetTerms; ++term) {
            values[term] = load(terms.values[k][term]);
            sum += values[term] * kernel[term * width + c];
          }
          UNROLL for (int term = 0; term < kOffsetTerms; ++term)
            winner[term] = sum > best ? values[term] : winner[term];
          best = max(best, sum);
        }
        UNROLL for (int term = 0; term < kOffsetTerms; ++term)
          sums[term * width + c] += winner[term] * load(by_channel + c * kLanes);
      }
    });
    float* share = kernel_sum.start(task);
    for (Index i = 0; i < kOffsetTerms * width; ++i)
      share[i] = across_lanes(sums[i], [](Floats a, Floats b) { return a + b; })[0];
  });
  kernel_sum.finish();
}

void local_shape(Neighborhoods neighbors, const float* xyz, const int32_t* sizes, Index num_sizes, float* output) {
  const Index count = *std::max_element(sizes, sizes + num_sizes), width = num_sizes * kShapeMeasures;
  parallel_ranges(neighbors.points, 6 * count + 20 * num_sizes, [=](Range range) {
    for_blocks(range, [=](Range points) {
      Vectors offsets[kMostOffsets];
      take_offsets(neighbors, xyz, points, count, offsets);
      for (Index i = 0; i < num_sizes; ++i) {
        Floats measures[kShapeMeasures];
        measure(offsets, sizes[i], measures);
        for (Index lane = 0; lane < points.size(); ++lane) {
          UNROLL for (int m = 0; m < kShapeMeasures; ++m)
            output[(points.begin + lane) * width + i * kShapeMeasures + m] = measures[m][lane];
        }
      }
    });
  });
}

}  // namespace pointasnl
