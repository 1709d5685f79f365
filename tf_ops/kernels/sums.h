// Batch statistics. They leave a kernel as sums, so that replicas can add theirs together.
#pragma once

#include <algorithm>
#include <vector>

#include "simd.h"

namespace pointasnl {

// Accumulates (3, width) doubles: each column's count, sum and sum of squares. Tasks that share a column add to
// different slots, and the slots are added in order.
class ColumnSums {
 public:
  ColumnSums(Index slots, Index width) : width_(width), stride_(round_up(width, 16)), sums_(slots * 3 * stride_) {}

  void add(Index slot, Range columns, const float* rows, Index num_rows, Index stride) {
    constexpr Index kBlock = 64;
    double* sums = sums_.data() + slot * 3 * stride_ + columns.begin;
    for (Index first = 0; first < num_rows; first += kBlock) {
      const Index count = std::min(kBlock, num_rows - first);
      for_vectors(columns.size(), [&](Index c, auto lanes) {
        // Differences from the block's first row keep float32 exact enough where the mean dwarfs the spread.
        const float* column = rows + first * stride + c;
        const Floats pivot = lanes.load(column);
        Floats total[2] = {}, squares[2] = {};
        for (Index r = count & 1; r < count; r += 2) {
          UNROLL for (int i = 0; i < 2; ++i) {
            const Floats difference = lanes.load(column + (r + i) * stride) - pivot;
            total[i] += difference;
            squares[i] += difference * difference;
          }
        }
        fold(sums + c, count, pivot, total[0] + total[1], squares[0] + squares[1]);
      });
    }
  }

  void write(double* target) const {
    std::fill_n(target, 3 * width_, 0.);
    for (Index row = 0; row * stride_ < Index(sums_.size()); ++row) {
      for (Index c = 0; c < width_; ++c) target[row % 3 * width_ + c] += sums_[row * stride_ + c];
    }
  }

 private:
  ALWAYS_INLINE void fold(double* sums, double count, Floats pivot, Floats total, Floats squares) {
    typedef double Wide __attribute__((vector_size(8 * kLanes), aligned(8)));
    const Wide p = __builtin_convertvector(pivot, Wide), t = __builtin_convertvector(total, Wide);
    *reinterpret_cast<Wide*>(sums) += count;
    *reinterpret_cast<Wide*>(sums + stride_) += count * p + t;
    *reinterpret_cast<Wide*>(sums + 2 * stride_) += __builtin_convertvector(squares, Wide) + p * (count * p + 2 * t);
  }

  Index width_, stride_;
  std::vector<double> sums_;
};

// Turns the gradient of such sums into gradients of the rows that went into them.
class SumsGradient {
 public:
  SumsGradient(const double* gradient, Index width) : width_(width), terms_(2 * width) {
    for (Index c = 0; c < width; ++c) terms_[c] = gradient[width + c], terms_[width + c] = 2 * gradient[2 * width + c];
  }

  // `direct`, if given, is the gradient that reached the rows by other ways. All three have the same stride.
  void apply(Index num_rows, Index stride, const float* rows, const float* direct, float* gradient) const {
    const float *constant = terms_.data(), *linear = constant + width_;
    for (Index at = 0; at < num_rows * stride; at += stride) {
      for_vectors(width_, [=](Index c, auto lanes) {
        const Floats sum = lanes.load(constant + c) + lanes.load(linear + c) * lanes.load(rows + at + c);
        lanes.store(gradient + at + c, direct ? sum + lanes.load(direct + at + c) : sum);
      });
    }
  }

 private:
  Index width_;
  std::vector<float> terms_;
};

}  // namespace pointasnl
