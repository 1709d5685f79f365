#include "elementwise.h"

#include "shared_sum.h"
#include "simd.h"
#include "sums.h"
#include "threads.h"

namespace pointasnl {
namespace {

// MurmurHash3's finaliser.
ALWAYS_INLINE Bits mix(Bits bits) {
  bits = (bits ^ bits >> 16) * 0x85ebca6bu;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
  return bits ^ bits >> 16;
}

}  // namespace

void activate(const float* values, const float* affine, float slope, const float* residual, Index rows, Index width,
              float* output) {
  parallel_ranges(rows, 4 + width / 2, [=](Range range) {
    for (Index at = range.begin * width; at < range.end * width; at += width) {
      for_vectors(width, [=](Index c, auto lanes) {
        const Floats value = lanes.load(values + at + c) * lanes.load(affine + c) + lanes.load(affine + width + c);
        const Floats result = leaky_relu(value, slope);
        lanes.store(output + at + c, residual ? result + lanes.load(residual + at + c) : result);
      });
    }
  });
}

void activate_gradient(const float* values, const float* affine, float slope, const float* output_gradient, Index rows,
                       Index width, float* values_gradient, float* affine_gradient) {
  constexpr Index kBlock = 8;  // Rows read side by side.
  const Index threads = threads_for(rows * (4 + width / 2)), tasks = threads == 1 ? 1 : 8 * threads;
  SharedSum affine_sum(affine_gradient, 1, tasks, 2 * width);
  parallel_for(tasks, threads, [&](Index task) {
    const Range range = piece(rows, tasks, task);
    const auto sums = Buffer<>::zeros(2 * width);  // Not the shared one: neighbouring shares meet in a cache line.
    for (Index first = range.begin; first < range.end; first += kBlock) {
      const Index last = std::min(first + kBlock, range.end);
      for_vectors(width, [&](Index c, auto lanes) {
        const Floats scale = lanes.load(affine + c), shift = lanes.load(affine + width + c);
        Floats scale_gradient{}, shift_gradient{};
        for (Index at = first * width + c; at < last * width; at += width) {
          const Floats value = lanes.load(values + at), outer = lanes.load(output_gradient + at);
          const Floats inner = value * scale + shift > 0 ? outer : outer * slope;
          scale_gradient += inner * value;
          shift_gradient += inner;
          lanes.store(values_gradient + at, inner * scale);
        }
        lanes.store(sums + c, lanes.load(sums + c) + scale_gradient);
        lanes.store(sums + width + c, lanes.load(sums + width + c) + shift_gradient);
      });
    }
    copy_row(sums, affine_sum.start(task), 2 * width);
  });
  affine_sum.finish();
}

void add_sums_gradient(const float* values, const float* direct_gradient, const double* sums_gradient, Index rows,
                       Index width, float* values_gradient) {
  const SumsGradient through_sums(sums_gradient, width);
  parallel_ranges(rows, 4 + width / 2, [&](Range range) {
    const Index at = range.begin * width;
    through_sums.apply(range.size(), width, values + at, direct_gradient + at, values_gradient + at);
  });
}

void dropout(const float* values, const uint32_t* key, uint32_t threshold, float scale, Index size, float* output) {
  parallel_ranges(size, 1, [=](Range range) {
    for_vectors(range.size(), [=](Index c, auto lanes) {
      const Index at = range.begin + c;
      const Bits hash = mix(mix((Bits(kLaneNumbers) + uint32_t(at)) ^ key[0]) ^ key[1]);
      lanes.store(output + at, hash >= threshold ? lanes.load(values + at) * scale : Floats{});
    });
  });
}

}  // namespace pointasnl
