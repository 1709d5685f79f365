// The cells of a grid as the next coarser level of a cloud. No result depends on the thread count.
#pragma once

#include "index.h"
#include "memory.h"

namespace pointasnl {

constexpr Index kCellNeighbors = 16;
constexpr Index kCandidates = 48;

// For each of `points`, the number of its cell, in [0, cells).
struct Parents {
  const int32_t* of;
  Index points, cells;
};

// The points of each cell, in rising order.
struct Members {
  explicit Members(Parents parents);
  const int32_t* begin(Index cell) const { return points + starts[cell]; }
  const int32_t* end(Index cell) const { return points + starts[cell + 1]; }
  Index size(Index cell) const { return starts[cell + 1] - starts[cell]; }

  Buffer<int32_t> starts, points;
};

// Numbers the distinct rows of (count, 2 to 4) keys in the order in which they first appear, and counts them.
Index number_rows(const int32_t* keys, Index count, Index width, int32_t* numbers);

// output: (cells, width), summed in float64 in the order of the points. An empty cell gets zeros.
void cell_mean(Parents parents, const float* values, Index width, float* output);

// output: (cells, width). An empty cell gets the lowest float. Points that tie share the gradient.
void cell_max(Parents parents, const float* values, Index width, float* output);
void cell_max_gradient(Parents parents, const float* values, const float* output, const float* output_gradient,
                       Index width, float* values_gradient);

// rows: (cells), the first of each cell's points that has its lowest value, or `points` if there is none.
void cell_argmin(Parents parents, const float* values, int32_t* rows);

// neighbors: (points, kCellNeighbors), the nearest of a point's candidates, nearest first, and then the point itself.
// Its candidates are the first kCandidates members of its own cell and then of the others in that cell's row of
// `around`, (cells, kCellNeighbors). Squared distances lose their last 6 bits, and ties go to the first candidate.
void cell_neighbors(Parents parents, const float* xyz, const int32_t* around, int32_t* neighbors);

}  // namespace pointasnl
