// Each gradient op takes its op's inputs, then its outputs if it needs them, then their gradients.
#include "arguments.h"

namespace pointasnl {
namespace {

struct Grouped : Grouping {
  explicit Grouped(Call& call)
      : values(call.input("values", {batch, points, width})), neighbors(read_neighbors(call, *this)) {}
  Dim width{"channels"};
  const float* values;
  Neighbors neighbors;
};

#define GROUPED "values: float, neighbors: int32"

POINTASNL_OP(Group, GROUPED, "output: float") {
  Grouped in(call);
  group(in.neighbors, in.values, in.width, call.output({in.batch, in.centers, in.count, in.width}));
}

POINTASNL_OP(GroupGrad, GROUPED ", gradient: float", "values_gradient: float") {
  Grouped in(call);
  const float* gradient = call.input("gradient", {in.batch, in.centers, in.count, in.width});
  group_gradient(in.neighbors, gradient, in.width, call.output({in.batch, in.points, in.width}));
}

POINTASNL_OP(GroupSum, GROUPED ", weights: float", "output: float") {
  Grouped in(call);
  const float* weights = call.input("weights", {in.batch, in.centers, in.count});
  group_sum(in.neighbors, in.values, weights, in.width, call.output({in.batch, in.centers, in.width}));
}

POINTASNL_OP(GroupSumGrad, GROUPED ", weights: float, gradient: float",
             "values_gradient: float, weights_gradient: float") {
  Grouped in(call);
  const float* weights = call.input("weights", {in.batch, in.centers, in.count});
  const float* gradient = call.input("gradient", {in.batch, in.centers, in.width});
  float* values_gradient = call.output({in.batch, in.points, in.width});
  group_sum_gradient(in.neighbors, in.values, weights, gradient, in.width, values_gradient,
                     call.output({in.batch, in.centers, in.count}));
}

POINTASNL_OP(GroupMax, GROUPED, "output: float") {
  Grouped in(call);
  group_max(in.neighbors, in.values, in.width, call.output({in.batch, in.centers, in.width}));
}

POINTASNL_OP(GroupMaxGrad, GROUPED ", output: float, gradient: float", "values_gradient: float") {
  Grouped in(call);
  const float* output = call.input("output", {in.batch, in.centers, in.width});
  const float* gradient = call.input("gradient", {in.batch, in.centers, in.width});
  group_max_gradient(in.neighbors, in.values, output, gradient, in.width, call.output({in.batch, in.points, in.width}));
}

}  // namespace
}  // namespace pointasnl
