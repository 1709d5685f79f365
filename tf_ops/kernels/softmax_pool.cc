#include <cmath>

#include "attention.h"

namespace pointasnl {
namespace {

constexpr Index kRepeats = 2;  // The first logit weighs three channels.

// One center's logits and softmax weights, with a column for each channel of the values.
class Pooling {
 public:
  Pooling(const Edges& logits, const float* values)
      : width(logits.width + kRepeats),
        stride(logits.stride() + kLanes),
        count(logits.neighbors.count),
        rows(Buffer<>::zeros(count * stride)),
        weights(count * kLanes),
        logits_(logits),
        values_(values) {}

  // Calls body(column, lanes, 1 / the sum of `weights`, the average) for each vector of channels.
  template <class Body>
  void pool(Index center, Body body) {
    logits_.fill({center, center + 1}, rows + kRepeats, stride);
    indices = logits_.neighbors.of(center);
    cloud = values_ + logits_.neighbors.first_point(center) * width;
    for (Index k = 0; k < count; ++k) std::fill_n(rows + k * stride, kRepeats, rows[k * stride + kRepeats]);
    for_vectors(width, [&](Index c, auto lanes) {
      Floats top = splat(-INFINITY), total{}, sum{};
      for (Index k = 0; k < count; ++k) top = max(top, load(rows + k * stride + c));
      for (Index k = 0; k < count; ++k) {
        const Floats weight = exp2((load(rows + k * stride + c) - top) * kLog2E);
        store(weights + k * kLanes, weight);
        total += weight;
        sum += weight * lanes.load(cloud + indices[k] * width + c);
      }
      body(c, lanes, 1 / total, sum / total);
    });
  }

  const Index width, stride, count;
  const Buffer<> rows, weights;
  const int32_t* indices = nullptr;
  const float* cloud = nullptr;

 private:
  const Edges& logits_;
  const float* values_;
};

Index cycles_per_center(const Edges& logits) { return logits.neighbors.count * (logits.stride() + kLanes); }

}  // namespace

void softmax_pool(const Edges& logits, const float* values, float* output) {
  parallel_ranges(logits.neighbors.all_centers(), cycles_per_center(logits), [&](Range range) {
    Pooling pooling(logits, values);
    for (Index center = range.begin; center < range.end; ++center) {
      float* result = output + center * pooling.width;
      pooling.pool(center, [&](Index c, auto lanes, Floats, Floats average) { lanes.store(result + c, average); });
    }
  });
}

void softmax_pool_gradient(const Edges& logits, const float* values, const float* output_gradient,
                           EdgeTargets logit_targets, float* values_gradient) {
  const Neighbors& neighbors = logits.neighbors;
  const CloudParts parts(neighbors.batch, neighbors.centers, 2 * cycles_per_center(logits));
  const Index width = logits.width + kRepeats;
  EdgeGradients logit_gradients(logits, parts, logit_targets);
  SharedSum values_sum(values_gradient, neighbors.batch, parts.parts, neighbors.points * width);
  parts.run([&](Index task, Range range) {
    auto collector = logit_gradients.start(task);
    float* share = values_sum.start(task);
    Pooling pooling(logits, values);
    const Index stride = pooling.stride;
    const Buffer<> gradients(neighbors.count * stride);
    for (Index center = range.begin; center < range.end; ++center) {
      pooling.pool(center, [&](Index c, auto lanes, Floats inverse, Floats average) {
        const Floats outer = lanes.load(output_gradient + center * width + c) * inverse;
        for (Index k = 0; k < neighbors.count; ++k) {
          const Index at = pooling.indices[k] * width + c;
          const Floats part = outer * load(pooling.weights + k * kLanes);
          lanes.store(share + at, lanes.load(share + at) + part);
          store(gradients + k * stride + c, part * (lanes.load(pooling.cloud + at) - average));
        }
      });
      for (Index k = 0; k < neighbors.count; ++k) {
        for (Index c = 0; c < kRepeats; ++c) gradients[k * stride + kRepeats] += gradients[k * stride + c];
      }
      collector.add({center, center + 1}, pooling.rows + kRepeats, gradients + kRepeats, stride);
    }
  });
  logit_gradients.finish();
  values_sum.finish();
}

}  // namespace pointasnl
