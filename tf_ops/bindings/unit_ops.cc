// Dense maps, normalisation, activation and dropout.
#include "../kernels/dense.h"
#include "../kernels/elementwise.h"
#include "../kernels/normalization.h"
#include "arguments.h"

namespace pointasnl {
namespace {

// Reads the list of inputs and the kernel. `others` counts the op's inputs after those.
Dense read_dense(Call& call, const LeadingAxes& axes, int others) {
  Dense map{{}, nullptr, axes.rows, 0};
  Index depth = 0;
  for (int i = 0; i < call.num_inputs() - 1 - others; ++i) {
    Dim width("channels");
    const float* data = call.input("inputs", axes.with(width));
    map.inputs.push_back({data, width});
    depth += width;
  }
  Dim units("units");
  map.kernel = call.input("kernel", {depth, units});
  map.units = units;
  return map;
}

#define DENSE "inputs: N * float, kernel: float"

POINTASNL_PRODUCT_OP(Dense, DENSE ", addend: float, affine: float, slope: float", "output: float") {
  const LeadingAxes axes(call, "inputs");
  const Dense map = read_dense(call, axes, 3);
  const float* addend = call.optional("addend", axes.with(map.units));
  const float* affine = call.optional("affine", {2, map.units});
  const float slope = call.scalar("slope");
  dense(map, addend, affine, slope, call.output(axes.shape(map.units)), nullptr);
}

POINTASNL_PRODUCT_OP(DenseWithSums, DENSE ", addend: float", "output: float, sums: double") {
  const LeadingAxes axes(call, "inputs");
  const Dense map = read_dense(call, axes, 1);
  const float* addend = call.optional("addend", axes.with(map.units));
  float* output = call.output(axes.shape(map.units));
  dense(map, addend, nullptr, 1, output, call.output<double>({3, map.units}));
}

// Of the input that meets `width` rows of the kernel, from `first` on.
POINTASNL_PRODUCT_OP(DenseInputGrad, "gradient: float, kernel: float, first: int32, width: int32",
                     "input_gradient: float") {
  const LeadingAxes axes(call, "gradient");
  Dim units("units"), depth("channels");
  const float *gradient = call.input("gradient", axes.with(units)), *kernel = call.input("kernel", {depth, units});
  const Index first = call.count("first"), width = call.count("width");
  if (first + width > depth) refuse("first and width must name rows of the kernel");
  dense_input_gradient(kernel + first * units, gradient, axes.rows, width, units, call.output(axes.shape(width)));
}

POINTASNL_PRODUCT_OP(DenseKernelGrad, DENSE ", gradient: float", "kernel_gradient: float") {
  const LeadingAxes axes(call, "inputs");
  const Dense map = read_dense(call, axes, 1);
  const float* gradient = call.input("gradient", axes.with(map.units));
  Index depth = 0;
  for (const DenseInput& input : map.inputs) depth += input.width;
  dense_kernel_gradient(map, gradient, call.output({depth, map.units}));
}

POINTASNL_OP(AddSumsGrad, "values: float, gradient: float, sums_gradient: double", "values_gradient: float") {
  const LeadingAxes axes(call, "values");
  Dim width("channels");
  const float* values = call.input("values", axes.with(width));
  const float* gradient = call.input("gradient", axes.with(width));
  const double* sums_gradient = call.input<double>("sums_gradient", {3, width});
  add_sums_gradient(values, gradient, sums_gradient, axes.rows, width, call.output(axes.shape(width)));
}

struct Activation {
  explicit Activation(Call& call)
      : axes(call, "values"),
        values(call.input("values", axes.with(width))),
        affine(call.input("affine", {2, width})),
        slope(call.scalar("slope")) {}
  Dim width{"channels"};
  LeadingAxes axes;
  const float *values, *affine;
  float slope;
};

#define ACTIVATION "values: float, affine: float, slope: float"

POINTASNL_OP(Activate, ACTIVATION, "output: float") {
  Activation in(call);
  activate(in.values, in.affine, in.slope, nullptr, in.axes.rows, in.width, call.output(in.axes.shape(in.width)));
}

POINTASNL_OP(AddActivated, ACTIVATION ", residual: float", "output: float") {
  Activation in(call);
  const float* residual = call.input("residual", in.axes.with(in.width));
  activate(in.values, in.affine, in.slope, residual, in.axes.rows, in.width, call.output(in.axes.shape(in.width)));
}

POINTASNL_OP(ActivateGrad, ACTIVATION ", gradient: float", "values_gradient: float, affine_gradient: float") {
  Activation in(call);
  const float* gradient = call.input("gradient", in.axes.with(in.width));
  float* values_gradient = call.output(in.axes.shape(in.width));
  activate_gradient(in.values, in.affine, in.slope, gradient, in.axes.rows, in.width, values_gradient,
                    call.output({2, in.width}));
}

Normalization read_normalization(Call& call) {
  Dim width("channels");
  const float *learned = call.input("learned", {3, width}), *moving = call.input("moving", {2, width});
  return {learned, learned + width, learned + 2 * width, moving, moving + width, call.scalar("epsilon"), width};
}

#define NORMALIZATION "learned: float, moving: float, epsilon: float"

POINTASNL_OP(AffineFromMoving, NORMALIZATION, "affine: float") {
  const Normalization norm = read_normalization(call);
  affine_from_moving(norm, call.output({2, norm.width}));
}

POINTASNL_OP(AffineFromSums, NORMALIZATION ", sums: double, momentum: float, unbiased: int32",
             "affine: float, next_moving: float") {
  const Normalization norm = read_normalization(call);
  const double* sums = call.input<double>("sums", {3, norm.width});
  const float momentum = call.scalar("momentum");
  const bool unbiased = call.scalar<int32_t>("unbiased");
  float *affine = call.output({2, norm.width}), *next = call.output({2, norm.width});
  affine_from_sums(norm, sums, momentum, unbiased, affine, next, next + norm.width);
}

POINTASNL_OP(AffineFromSumsGrad, "learned: float, epsilon: float, sums: double, gradient: float",
             "learned_gradient: float, sums_gradient: double") {
  Dim width("channels");
  const float* gamma = call.input("learned", {3, width});
  const float epsilon = call.scalar("epsilon");
  const double* sums = call.input<double>("sums", {3, width});
  const float* gradient = call.input("gradient", {2, width});
  float* by_learned = call.output({3, width});
  std::fill_n(by_learned + 2 * width, Index(width), 0.f);  // The batch's mean cancels the bias.
  affine_from_sums_gradient(sums, gamma, epsilon, width, gradient, call.output<double>({3, width}), by_learned,
                            by_learned + width);
}

POINTASNL_OP(Dropout, "values: float, key: int32, threshold: int32, scale: float", "output: float") {
  const Shape shape = call.next_shape();
  const float* values = call.input("values", Pattern(shape.begin(), shape.end()));
  const uint32_t* key = call.input<uint32_t>("key", {2});
  const uint32_t threshold = call.scalar<uint32_t>("threshold");
  const float scale = call.scalar("scale");
  const Index size = std::accumulate(shape.begin(), shape.end(), Index(1), std::multiplies<>());
  dropout(values, key, threshold, scale, size, call.output(shape));
}

}  // namespace
}  // namespace pointasnl
