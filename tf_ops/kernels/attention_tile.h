// softmax(scale · queries · keysᵀ) · values for one tile of queries, on one thread. Queries lie across the lanes, so
// the softmax needs no sums across a vector, and keys pass in blocks, so no whole map is stored.
#pragma once

#include "matrix.h"

namespace pointasnl {

// Row-major rows with a stride.
template <class T>
struct Rows {
  T* data;
  Index stride;
  T* operator[](Index row) const { return data + row * stride; }
  Rows from(Index row) const { return {data + row * stride, stride}; }
};

class AttentionTile {
 public:
  static constexpr Index kMostQueries = kPanel;

  struct Inputs {
    Rows<const float> queries, keys, values;
    Index num_queries, num_keys;
  };

  struct Gradients {
    Rows<float> queries;       // Written.
    Rows<float> keys, values;  // Added to.
  };

  AttentionTile(Index key_width, Index value_width, float scale);

  // log_totals: for each query, log2 of its softmax's denominator, which the gradient needs.
  void forward(const Inputs& inputs, Rows<float> output, float* log_totals);
  void backward(const Inputs& inputs, Rows<const float> output, const float* log_totals,
                Rows<const float> output_gradient, const Gradients& gradients);

 private:
  static constexpr Index kKeyBlock = 96;

  void take_queries(const Inputs& inputs);
  void score(const Inputs& inputs, Index first, Index count);
  void write_transposed(const float* columns, Index width, Index num_queries, Rows<float> target);

  Index key_width_, value_width_;
  float scale_;
  Index lanes_ = 0;  // The stride of everything that has one column a query.
  Buffer<> queries_, scores_, score_gradients_, outputs_, query_gradients_, rows_;
};

}  // namespace pointasnl
