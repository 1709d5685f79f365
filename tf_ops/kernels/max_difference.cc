#include <algorithm>
#include <cmath>

#include "neighborhoods.h"
#include "sums.h"
#include "threads.h"

namespace pointasnl {
namespace {

constexpr Index kRowBlock = 64;

// Calls body(count) with a constant for the usual count, so that its loops unroll.
template <class Body>
ALWAYS_INLINE void with_count(Index count, Body body) {
  count == 16 ? body(std::integral_constant<Index, 16>()) : body(count);
}

template <class Count, class Lanes>
ALWAYS_INLINE Floats highest(const float* column, Index width, const int32_t* indices, Count count, Lanes lanes) {
  Floats best[2] = {splat(-INFINITY), splat(-INFINITY)};
  for (Index k = 0; k < count; ++k) {
    best[k & 1] = max(best[k & 1], lanes.load(column + indices[k] * width));
  }
  return max(best[0], best[1]);
}

}  // namespace

void max_difference(Neighborhoods neighbors, const float* values, Index width, const float* affine, const float* addend,
                    float* output, double* sums) {
  const Index threads = threads_for(neighbors.points * neighbors.count * (1 + width / 8)), tasks = 4 * threads;
  ColumnSums column_sums(sums ? tasks : 0, width);
  parallel_for(tasks, threads, [&, neighbors, values, width, affine, addend, output](Index task) {
    const Range range = piece(neighbors.points, tasks, task);
    with_count(neighbors.count, [&](auto count) {
      for (Index first = range.begin; first < range.end; first += kRowBlock) {
        const Index last = std::min(first + kRowBlock, range.end);
        for (Index point = first; point < last; ++point) {
          for_vectors(width, [&](Index c, auto lanes) {
            const Index at = point * width + c;
            Floats result = highest(values + c, width, neighbors.of(point), count, lanes) - lanes.load(values + at);
            if (affine)
              result = result * lanes.load(affine + c) + lanes.load(affine + width + c) + lanes.load(addend + at);
            lanes.store(output + at, result);
          });
        }
        if (sums) column_sums.add(task, {0, width}, output + first * width, last - first, width);
      }
    });
  });
  if (sums) column_sums.write(sums);
}

// Each thread adds to its own rows alone, in the order of the points, so the thread count changes no bit.
void max_difference_gradient(Neighborhoods neighbors, const float* values, const float* output_gradient, Index width,
                             float* values_gradient) {
  const Index threads = threads_for(neighbors.points * neighbors.count * (1 + width / 4));
  parallel_for(threads, threads, [=](Index task) {
    const Range own = piece(neighbors.points, threads, task);
    const auto is_own = [own](int32_t point) { return uint32_t(point - own.begin) < uint32_t(own.size()); };
    for (Index at = own.begin * width; at < own.end * width; ++at) values_gradient[at] = -output_gradient[at];
    with_count(neighbors.count, [=](auto count) {
      for (Index point = 0; point < neighbors.points; ++point) {
        const int32_t* indices = neighbors.of(point);
        int num_own = 0;
        for (Index k = 0; k < count; ++k) num_own += is_own(indices[k]);
        if (num_own == 0) continue;
        for_vectors(width, [&](Index c, auto lanes) {
          Floats best = lanes.load(values + indices[0] * width + c);
          Ints winners = Ints{} + indices[0];
          for (Index k = 1; k < count; ++k) {
            const Floats value = lanes.load(values + indices[k] * width + c);
            winners = value > best ? Ints{} + indices[k] : winners;
            best = max(value, best);
          }
          int32_t rows[kLanes];
          std::memcpy(rows, &winners, sizeof rows);
          const float* gradient = output_gradient + point * width + c;
          const auto add = [&](int lane) { values_gradient[rows[lane] * width + c + lane] += gradient[lane]; };
          if (num_own == count && c + kLanes <= width) {
            UNROLL for (int lane = 0; lane < kLanes; ++lane)
              add(lane);
          } else {
            for (int lane = 0; lane < std::min<Index>(kLanes, width - c); ++lane) {
              if (is_own(rows[lane])) add(lane);
            }
          }
        });
      }
    });
  });
}

}  // namespace pointasnl
