#include "attention_tile.h"

#include <algorithm>
#include <cmath>

namespace pointasnl {

AttentionTile::AttentionTile(Index key_width, Index value_width, float scale)
    : key_width_(key_width),
      value_width_(value_width),
      scale_(scale),
      queries_(key_width * kMostQueries),
      scores_(kKeyBlock * kMostQueries),
      score_gradients_(kKeyBlock * kMostQueries),
      outputs_(value_width * kMostQueries),
      query_gradients_(key_width * kMostQueries),
      rows_(kMostQueries * round_up(std::max(key_width, value_width), kLanes)) {}

void AttentionTile::take_queries(const Inputs& inputs) {
  lanes_ = round_up(inputs.num_queries, kLanes);
  float* queries = queries_;
  transpose(inputs.num_queries, key_width_, inputs.queries.data, inputs.queries.stride, queries, lanes_);
  const float factor = scale_ * kLog2E;
  for (Index i = 0, size = key_width_ * lanes_; i < size; i += kLanes) store(queries + i, load(queries + i) * factor);
}

void AttentionTile::score(const Inputs& inputs, Index first, Index count) {
  multiply(count, key_width_, lanes_, {inputs.keys[first], inputs.keys.stride}, {queries_, lanes_}, {scores_, lanes_});
}

void AttentionTile::write_transposed(const float* columns, Index width, Index num_queries, Rows<float> target) {
  if (width % kLanes == 0) return transpose(width, num_queries, columns, lanes_, target.data, target.stride);
  const Index stride = round_up(width, kLanes);
  transpose(width, num_queries, columns, lanes_, rows_, stride);
  for (Index query = 0; query < num_queries; ++query) copy_row(rows_ + query * stride, target[query], width);
}

void AttentionTile::forward(const Inputs& inputs, Rows<float> output, float* log_totals) {
  take_queries(inputs);
  const Index lanes = lanes_, value_width = value_width_;
  float *scores = scores_, *outputs = outputs_;
  Floats tops[kMostQueries / kLanes], totals[kMostQueries / kLanes] = {};
  std::fill_n(tops, lanes / kLanes, splat(-INFINITY));

  for (Index first = 0; first < inputs.num_keys; first += kKeyBlock) {
    const Index count = std::min(kKeyBlock, inputs.num_keys - first);
    score(inputs, first, count);
    for (Index v = 0, c = 0; c < lanes; ++v, c += kLanes) {
      Floats top = tops[v], other_top = load(scores + c);  // Two chains hide the latency of max.
      for (Index k = count & 1; k < count; k += 2) {
        top = max(top, load(scores + k * lanes + c));
        other_top = max(other_top, load(scores + (k + 1) * lanes + c));
      }
      top = max(top, other_top);
      Floats total{};
      for (Index k = 0; k < count; ++k) {
        const Floats weight = exp2(load(scores + k * lanes + c) - top);
        store(scores + k * lanes + c, weight);
        total += weight;
      }
      if (first > 0) {
        const Floats shrink = exp2(tops[v] - top);
        total += totals[v] * shrink;
        for (Index i = 0; i < value_width; ++i) store(outputs + i * lanes + c, load(outputs + i * lanes + c) * shrink);
      }
      tops[v] = top, totals[v] = total;
    }
    multiply(value_width, count, lanes, View{inputs.values[first], inputs.values.stride}.transposed(), {scores, lanes},
             {outputs, lanes, first > 0 ? outputs : nullptr});
  }

  for (Index v = 0, c = 0; c < lanes; ++v, c += kLanes) {
    const Floats inverse = 1 / totals[v];
    for (Index i = 0; i < value_width; ++i) store(outputs + i * lanes + c, load(outputs + i * lanes + c) * inverse);
  }
  write_transposed(outputs, value_width, inputs.num_queries, output);
  for (Index query = 0; log_totals && query < inputs.num_queries; ++query) {
    log_totals[query] = tops[query / kLanes][query % kLanes] + std::log2(totals[query / kLanes][query % kLanes]);
  }
}

void AttentionTile::backward(const Inputs& inputs, Rows<const float> output, const float* log_totals,
                             Rows<const float> output_gradient, const Gradients& gradients) {
  take_queries(inputs);
  const Index lanes = lanes_, num_queries = inputs.num_queries;
  float *weights = scores_, *score_gradients = score_gradients_, *outer = outputs_;
  alignas(64) float offsets[kMostQueries] = {};
  std::copy_n(log_totals, num_queries, offsets);

  // A softmax's gradient subtracts its weighted mean, which here is output · output_gradient.
  Floats means[kMostQueries / kLanes] = {};
  transpose(num_queries, value_width_, output_gradient.data, output_gradient.stride, outer, lanes);
  transpose(num_queries, value_width_, output.data, output.stride, rows_, lanes);
  for (Index i = 0; i < value_width_; ++i) {
    for (Index c = 0; c < lanes; c += kLanes)
      means[c / kLanes] += load(outer + i * lanes + c) * load(rows_ + i * lanes + c);
  }

  for (Index first = 0; first < inputs.num_keys; first += kKeyBlock) {
    const Index count = std::min(kKeyBlock, inputs.num_keys - first);
    score(inputs, first, count);
    multiply(count, value_width_, lanes, {inputs.values[first], inputs.values.stride}, {outer, lanes},
             {score_gradients, lanes});
    for (Index c = 0; c < lanes; c += kLanes) {
      const Floats offset = load(offsets + c), mean = means[c / kLanes], scale = splat(scale_);
      for (Index at = c; at < count * lanes; at += lanes) {
        const Floats weight = exp2(load(weights + at) - offset);
        store(weights + at, weight);
        store(score_gradients + at, weight * scale * (load(score_gradients + at) - mean));
      }
    }
    multiply(count, num_queries, value_width_, {weights, lanes}, {output_gradient.data, output_gradient.stride},
             added_to(gradients.values[first], gradients.values.stride));
    multiply(count, num_queries, key_width_, {score_gradients, lanes}, {inputs.queries.data, inputs.queries.stride},
             added_to(gradients.keys[first], gradients.keys.stride));
    multiply(key_width_, count, lanes, View{inputs.keys[first], inputs.keys.stride}.transposed(),
             {score_gradients, lanes}, {query_gradients_, lanes, first > 0 ? &query_gradients_[0] : nullptr});
  }
  write_transposed(query_gradients_, key_width_, num_queries, gradients.queries);
}

}  // namespace pointasnl
