#include "normalization.h"

#include <algorithm>
#include <cmath>

namespace pointasnl {
namespace {

struct Moments {
  Moments(const double* sums, Index width, Index column)
      : count(std::max(sums[column], 1.)),
        mean(sums[width + column] / count),
        variance(std::max(sums[2 * width + column] / count - mean * mean, 0.)) {}
  double count, mean, variance;
};

}  // namespace

void affine_from_moving(const Normalization& norm, float* __restrict affine) {
  for (Index c = 0; c < norm.width; ++c) {
    const float scale = norm.gamma[c] / std::sqrt(norm.moving_variance[c] + norm.epsilon);
    affine[c] = scale;
    affine[norm.width + c] = norm.beta[c] + (norm.bias[c] - norm.moving_mean[c]) * scale;
  }
}

void affine_from_sums(const Normalization& norm, const double* sums, float momentum, bool unbiased, float* affine,
                      float* next_mean, float* next_variance) {
  for (Index c = 0; c < norm.width; ++c) {
    const auto [count, mean, variance] = Moments(sums, norm.width, c);
    const double scale = norm.gamma[c] / std::sqrt(variance + norm.epsilon);
    affine[c] = scale;
    affine[norm.width + c] = norm.beta[c] - mean * scale;
    const double step = sums[c] > 0 ? 1 - momentum : 0;
    const double correction = unbiased ? count / std::max(count - 1, 1.) : 1;
    next_mean[c] = norm.moving_mean[c] + step * (mean + norm.bias[c] - norm.moving_mean[c]);
    next_variance[c] = norm.moving_variance[c] + step * (variance * correction - norm.moving_variance[c]);
  }
}

void affine_from_sums_gradient(const double* sums, const float* gamma, float epsilon, Index width,
                               const float* affine_gradient, double* sums_gradient, float* gamma_gradient,
                               float* beta_gradient) {
  for (Index c = 0; c < width; ++c) {
    const auto [count, mean, variance] = Moments(sums, width, c);
    const double inverse = 1 / std::sqrt(variance + epsilon);
    const double shift_gradient = affine_gradient[width + c];
    const double scale_gradient = affine_gradient[c] - mean * shift_gradient;
    const double variance_gradient = -0.5 * scale_gradient * gamma[c] * inverse * inverse * inverse;
    const double mean_gradient = -shift_gradient * gamma[c] * inverse - 2 * mean * variance_gradient;
    sums_gradient[c] = 0;
    sums_gradient[width + c] = mean_gradient / count;
    sums_gradient[2 * width + c] = variance_gradient / count;
    gamma_gradient[c] = scale_gradient * inverse;
    beta_gradient[c] = shift_gradient;
  }
}

}  // namespace pointasnl
