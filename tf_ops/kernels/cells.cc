#include "cells.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "simd.h"
#include "threads.h"

namespace pointasnl {
namespace {

template <int width>
Index number_rows_of(const int32_t* keys, Index count, int32_t* numbers) {
  const auto is_same = [=](Index a, Index b) { return !std::memcmp(keys + a * width, keys + b * width, 4 * width); };
  int bits = 4;
  while ((Index(1) << bits) < 2 * count) ++bits;
  const auto slot_of = [=](Index row) {
    uint64_t hash = 0;
    for (int i = 0; i < width; ++i) hash = (hash ^ hash >> 29 ^ uint32_t(keys[row * width + i])) * 0x9e3779b97f4a7c15;
    return hash >> (64 - bits);
  };
  constexpr Index kAhead = 16;
  const auto table = Buffer<int32_t>::zeros(Index(1) << bits);  // A key's first row, plus 1.
  const uint64_t mask = (uint64_t(1) << bits) - 1;
  int32_t found = 0;
  for (Index row = 0; row < count; ++row) {
    if (row + kAhead < count) __builtin_prefetch(table + slot_of(row + kAhead));
    uint64_t slot = slot_of(row);
    while (table[slot] && !is_same(table[slot] - 1, row)) slot = (slot + 1) & mask;
    if (!table[slot]) table[slot] = row + 1, numbers[row] = found++;
    numbers[row] = numbers[table[slot] - 1];
  }
  return found;
}

template <class Body>
void for_cells(Parents parents, Index cycles_per_point, Body body) {
  const Members members(parents);
  parallel_ranges(parents.cells, cycles_per_point * (1 + parents.points / (parents.cells + 1)), [&](Range range) {
    for (Index cell = range.begin; cell < range.end; ++cell) body(cell, members.begin(cell), members.end(cell));
  });
}

}  // namespace

Members::Members(Parents parents) : starts(Buffer<int32_t>::zeros(parents.cells + 2)), points(parents.points) {
  int32_t* counts = starts;
  for (Index i = 0; i < parents.points; ++i) ++counts[parents.of[i] + 2];
  std::partial_sum(counts, counts + parents.cells + 2, counts);
  for (Index i = 0; i < parents.points; ++i) points[counts[parents.of[i] + 1]++] = i;
}

Index number_rows(const int32_t* keys, Index count, Index width, int32_t* numbers) {
  const auto number = width == 2 ? number_rows_of<2> : width == 3 ? number_rows_of<3> : number_rows_of<4>;
  return number(keys, count, numbers);
}

void cell_mean(Parents parents, const float* values, Index width, float* output) {
  for_cells(parents, 10 + 3 * width, [=](Index cell, const int32_t* first, const int32_t* last) {
    const double count = std::max<Index>(last - first, 1);
    for (Index c = 0; c < width; ++c) {
      double sum = 0;
      for (const int32_t* point = first; point < last; ++point) sum += values[*point * width + c];
      output[cell * width + c] = sum / count;
    }
  });
}

void cell_max(Parents parents, const float* values, Index width, float* output) {
  for_cells(parents, 10 + width / 2, [=](Index cell, const int32_t* first, const int32_t* last) {
    for_vectors(width, [=](Index c, auto lanes) {
      Floats best = splat(-FLT_MAX);
      for (const int32_t* point = first; point < last; ++point)
        best = max(best, lanes.load(values + *point * width + c));
      lanes.store(output + cell * width + c, best);
    });
  });
}

void cell_argmin(Parents parents, const float* values, int32_t* rows) {
  const Buffer<> lowest(parents.cells);
  std::fill_n(lowest + 0, parents.cells, INFINITY);
  std::fill_n(rows, parents.cells, parents.points);
  for (Index point = parents.points - 1; point >= 0; --point) {
    const int32_t cell = parents.of[point];
    const int32_t is_lower = -int32_t(values[point] <= lowest[cell]);  // A branch would be mispredicted.
    rows[cell] = (point & is_lower) | (rows[cell] & ~is_lower);
    lowest[cell] = std::min(lowest[cell], values[point]);
  }
}

void cell_max_gradient(Parents parents, const float* values, const float* output, const float* output_gradient,
                       Index width, float* values_gradient) {
  for_cells(parents, 10 + width, [=](Index cell, const int32_t* first, const int32_t* last) {
    for_vectors(width, [=](Index c, auto lanes) {
      const Floats best = lanes.load(output + cell * width + c);
      Ints ties{};
      for (const int32_t* point = first; point < last; ++point) ties -= lanes.load(values + *point * width + c) == best;
      const Floats share = lanes.load(output_gradient + cell * width + c) / __builtin_convertvector(ties, Floats);
      for (const int32_t* point = first; point < last; ++point) {
        const Index at = *point * width + c;
        lanes.store(values_gradient + at, lanes.load(values + at) == best ? share : Floats{});
      }
    });
  });
}

}  // namespace pointasnl
