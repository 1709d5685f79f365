// Attention of every query to every key of its cloud, and the two steps of adaptive sampling.
#pragma once

#include "edges.h"

namespace pointasnl {

// queries: (batch, num_queries, key_width). The rows of `memory`, (batch, num_keys, memory_width), start with the
// keys and end with the values. The two may overlap.
struct Attention {
  const float *queries, *memory;
  Index batch, num_queries, num_keys, key_width, value_width, memory_width;
  float scale;
};

// output: (batch, num_queries, value_width). log_totals: (batch, num_queries), for the gradient.
void attention(const Attention& task, float* output, float* log_totals);
void attention_gradient(const Attention& task, const float* output, const float* log_totals,
                        const float* output_gradient, float* query_gradient, float* memory_gradient);

// Attention among the neighbours of each center. `memory` is twice as wide as `queries`: keys, then values.
// output: (batch, centers, neighbors, queries.width).
void group_attention(const Edges& queries, const Edges& memory, float scale, float* output);
void group_attention_gradient(const Edges& queries, const Edges& memory, float scale, const float* output_gradient,
                              EdgeTargets query_targets, EdgeTargets memory_targets);

// Averages the neighbours' values, (batch, points, logits.width + 2), under a softmax for each channel. The first
// logit serves the first three channels. output: (batch, centers, logits.width + 2).
void softmax_pool(const Edges& logits, const float* values, float* output);
void softmax_pool_gradient(const Edges& logits, const float* values, const float* output_gradient,
                           EdgeTargets logit_targets, float* values_gradient);

}  // namespace pointasnl
