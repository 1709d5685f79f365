// The ops of a pyramid of grid cells. They take one flat list of points, which may hold several clouds.
#include <algorithm>
#include <numeric>

#include "../kernels/cells.h"
#include "../kernels/neighborhoods.h"
#include "arguments.h"

namespace pointasnl {
namespace {

Parents read_parents(Call& call, Index points, Index cells) {
  const int32_t* parents = call.input<int32_t>("parents", {points});
  require_indices("parents", parents, points, cells);
  return {parents, points, cells};
}

Neighborhoods read_neighborhoods(Call& call, Index points, Index most) {
  Dim count("neighbors");
  const int32_t* indices = call.input<int32_t>("neighbors", {points, count});
  if (count == 0 || count > most) refuse("neighbors must hold 1 to " + std::to_string(most) + " for each point");
  require_indices("neighbors", indices, points * count, points);
  return {indices, points, count};
}

POINTASNL_OP(NumberRows, "keys: int32", "numbers: int32, count: int32") {
  Dim rows("rows"), width("width");
  const int32_t* keys = call.input<int32_t>("keys", {rows, width});
  if (width < 2 || width > 4) refuse("keys must have 2 to 4 columns");
  const Index count = number_rows(keys, rows, width, call.output<int32_t>({rows}));
  *call.output<int32_t>({}) = count;
}

struct CellValues {
  explicit CellValues(Call& call) : values(call.input("values", {points, width})) {
    const Index cells = call.count("num_cells");
    parents = read_parents(call, points, cells);
  }
  Dim points{"points"}, width{"channels"};
  const float* values;
  Parents parents;
};

#define CELL_VALUES "values: float, num_cells: int32, parents: int32"

POINTASNL_OP(CellMean, CELL_VALUES, "output: float") {
  CellValues in(call);
  cell_mean(in.parents, in.values, in.width, call.output({in.parents.cells, in.width}));
}

POINTASNL_OP(CellMax, CELL_VALUES, "output: float") {
  CellValues in(call);
  cell_max(in.parents, in.values, in.width, call.output({in.parents.cells, in.width}));
}

POINTASNL_OP(CellMaxGrad, CELL_VALUES ", output: float, gradient: float", "values_gradient: float") {
  CellValues in(call);
  const float* output = call.input("output", {in.parents.cells, in.width});
  const float* gradient = call.input("gradient", {in.parents.cells, in.width});
  cell_max_gradient(in.parents, in.values, output, gradient, in.width, call.output({in.points, in.width}));
}

POINTASNL_OP(CellArgmin, CELL_VALUES, "rows: int32") {
  Dim points("points");
  const float* values = call.input("values", {points});
  const Index cells = call.count("num_cells");
  const Parents parents = read_parents(call, points, cells);
  cell_argmin(parents, values, call.output<int32_t>({cells}));
}

POINTASNL_OP(Pick, "values: float, rows: int32", "output: float") {
  Dim size("values");
  const float* values = call.input("values", {size});
  const Shape shape = call.next_shape();
  const int32_t* rows = call.input<int32_t>("rows", Pattern(shape.begin(), shape.end()));
  const Index count = std::accumulate(shape.begin(), shape.end(), Index(1), std::multiplies<>());
  require_indices("rows", rows, count, size);
  std::transform(rows, rows + count, call.output(shape), [values](int32_t row) { return values[row]; });
}

POINTASNL_OP(CellNeighbors, "points: float, around: int32, parents: int32", "neighbors: int32") {
  Dim points("points"), cells("cells");
  const float* xyz = call.input("points", {points, 3});
  require_finite("points", xyz, 3 * points);
  const int32_t* around = call.input<int32_t>("around", {cells, kCellNeighbors});
  require_indices("around", around, cells * kCellNeighbors, cells);
  const Parents parents = read_parents(call, points, cells);
  cell_neighbors(parents, xyz, around, call.output<int32_t>({points, kCellNeighbors}));
}

struct Differences {
  explicit Differences(Call& call)
      : values(call.input("values", {points, width})), neighbors(read_neighborhoods(call, points, INT32_MAX)) {}
  Dim points{"points"}, width{"channels"};
  const float* values;
  Neighborhoods neighbors;
};

#define DIFFERENCES "values: float, neighbors: int32"

POINTASNL_OP(AddMaxDifference, DIFFERENCES ", affine: float, addend: float", "output: float") {
  Differences in(call);
  const float *affine = call.input("affine", {2, in.width}), *addend = call.input("addend", {in.points, in.width});
  max_difference(in.neighbors, in.values, in.width, affine, addend, call.output({in.points, in.width}), nullptr);
}

POINTASNL_OP(MaxDifference, DIFFERENCES, "output: float, sums: double") {
  Differences in(call);
  float* output = call.output({in.points, in.width});
  max_difference(in.neighbors, in.values, in.width, nullptr, nullptr, output, call.output<double>({3, in.width}));
}

POINTASNL_OP(MaxDifferenceGrad, DIFFERENCES ", gradient: float", "values_gradient: float") {
  Differences in(call);
  const float* gradient = call.input("gradient", {in.points, in.width});
  max_difference_gradient(in.neighbors, in.values, gradient, in.width, call.output({in.points, in.width}));
}

struct Offsets {
  explicit Offsets(Call& call)
      : xyz(call.input("points", {points, 3})), neighbors(read_neighborhoods(call, points, kMostOffsets)) {}
  Dim points{"points"}, width{"channels"};
  const float* xyz;
  Neighborhoods neighbors;
};

#define OFFSETS "points: float, neighbors: int32"

POINTASNL_OP(PositionCode, OFFSETS ", kernel: float", "output: float") {
  Offsets in(call);
  const float* kernel = call.input("kernel", {kOffsetTerms, in.width});
  position_code(in.neighbors, in.xyz, kernel, in.width, call.output({in.points, in.width}));
}

POINTASNL_OP(PositionCodeGrad, OFFSETS ", kernel: float, gradient: float", "kernel_gradient: float") {
  Offsets in(call);
  const float* kernel = call.input("kernel", {kOffsetTerms, in.width});
  const float* gradient = call.input("gradient", {in.points, in.width});
  position_code_gradient(in.neighbors, in.xyz, kernel, gradient, in.width, call.output({kOffsetTerms, in.width}));
}

POINTASNL_OP(LocalShape, OFFSETS ", sizes: int32", "output: float") {
  Offsets in(call);
  Dim count("sizes");
  const int32_t* sizes = call.input<int32_t>("sizes", {count});
  if (count == 0 ||
      std::any_of(sizes, sizes + count, [&](Index size) { return size < 1 || size > in.neighbors.count; }))
    refuse("sizes must lie between 1 and the number of neighbors");
  local_shape(in.neighbors, in.xyz, sizes, count, call.output({in.points, count * kShapeMeasures}));
}

}  // namespace
}  // namespace pointasnl
