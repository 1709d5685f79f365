#include "../kernels/decoder.h"
#include "../kernels/local_cell.h"
#include "arguments.h"

namespace pointasnl {
namespace {

POINTASNL_OP(EdgeSums, EDGES("edges"), "sums: double") {
  Grouping dims;
  Dim width("channels");
  const Edges edges = read_edges(call, dims, width, false);
  edge_sums(edges, call.output<double>({3, width}));
}

POINTASNL_OP(EdgeSumsGrad, EDGES("edges") ", gradient: double", EDGE_GRADIENTS("edges")) {
  Grouping dims;
  Dim width("channels");
  const Edges edges = read_edges(call, dims, width, false);
  const double* gradient = call.input<double>("gradient", {3, width});
  edge_sums_gradient(edges, gradient, make_edge_targets(call, edges));
}

struct EdgeMap : Grouping {
  explicit EdgeMap(Call& call)
      : edges(read_edges(call, *this, width, true)), kernel(call.input("kernel", {width, units})) {}
  Dim width{"channels"}, units{"units"};
  Edges edges;
  const float* kernel;
};

POINTASNL_PRODUCT_OP(EdgeDense, EDGES("edges") ", kernel: float", "output: float, sums: double") {
  EdgeMap in(call);
  float* output = call.output({in.batch, in.centers, in.count, in.units});
  edge_dense(in.edges, in.kernel, in.units, output, call.output<double>({3, in.units}));
}

POINTASNL_PRODUCT_OP(EdgeDenseGrad,
                     EDGES("edges") ", kernel: float, output: float, gradient: float, sums_gradient: double",
                     EDGE_GRADIENTS("edges") ", kernel_gradient: float") {
  EdgeMap in(call);
  const float* output = call.input("output", {in.batch, in.centers, in.count, in.units});
  const float* gradient = call.input("gradient", {in.batch, in.centers, in.count, in.units});
  const double* sums_gradient = call.input<double>("sums_gradient", {3, in.units});
  const EdgeTargets targets = make_edge_targets(call, in.edges);
  edge_dense_gradient(in.edges, in.kernel, in.units, output, gradient, sums_gradient, targets,
                      call.output({in.width, in.units}));
}

struct Cell : Grouping {
  explicit Cell(Call& call)
      : values(read_edges(call, *this, width, true)), weights(read_edges(call, *this, weight_width, true)) {}
  Dim width{"channels"}, weight_width{"weight channels"};
  Edges values, weights;
};

#define CELL EDGES("values") ", " EDGES("weights")

POINTASNL_PRODUCT_OP(PointConv, CELL ", kernel: float, affine: float", "output: float") {
  Cell in(call);
  Dim units("units");
  const float* kernel = call.optional("kernel", {in.width, units});
  const float* affine = call.input("affine", kernel ? Pattern{2, units} : Pattern{0});
  if (units == 0) refuse("kernel must have at least one column");
  const Index width = kernel ? units : in.width;
  point_conv(in.values, {kernel, affine, units}, in.weights,
             call.output({in.batch, in.centers, width * in.weight_width}));
}

POINTASNL_PRODUCT_OP(PointConvGrad, CELL ", gradient: float", EDGE_GRADIENTS("values") ", " EDGE_GRADIENTS("weights")) {
  Cell in(call);
  const float* gradient = call.input("gradient", {in.batch, in.centers, in.width * in.weight_width});
  const EdgeTargets value_targets = make_edge_targets(call, in.values);
  point_conv_gradient(in.values, in.weights, gradient, value_targets, make_edge_targets(call, in.weights));
}

Decoder read_decoder(Call& call) {
  Grouping fine, coarse;
  Dim width("weight channels"), size("weight channels * units");
  const Edges weights = read_edges(call, fine, width, true);
  if (weights.stored || !weights.affine) refuse("weights must have a center term and an affine map");
  coarse.batch = fine.batch, coarse.centers = fine.points;
  const float* matrices = call.input("matrices", {coarse.batch, coarse.points, size});
  if (size % width) refuse("matrices must hold a row for each channel of the weights");
  const Neighbors sources = read_neighbors(call, coarse);
  return {matrices, size / width, sources, call.input("shares", {coarse.batch, coarse.centers, coarse.count}), weights};
}

#define DECODER EDGES("weights") ", matrices: float, sources: int32, shares: float"

POINTASNL_PRODUCT_OP(MixMatrices, DECODER, "output: float") {
  const Decoder decoder = read_decoder(call);
  mix_matrices(decoder, call.output({decoder.sources.batch, decoder.weights.neighbors.centers, decoder.units}));
}

POINTASNL_PRODUCT_OP(MixMatricesGrad, DECODER ", gradient: float",
                     EDGE_GRADIENTS("weights") ", matrices_gradient: float") {
  const Decoder decoder = read_decoder(call);
  const Index batch = decoder.sources.batch;
  const float* gradient = call.input("gradient", {batch, decoder.weights.neighbors.centers, decoder.units});
  const EdgeTargets targets = make_edge_targets(call, decoder.weights);
  float* matrices_gradient = call.output({batch, decoder.sources.points, decoder.weights.width * decoder.units});
  mix_matrices_gradient(decoder, gradient, matrices_gradient, targets);
}

}  // namespace
}  // namespace pointasnl
