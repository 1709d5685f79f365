// Each lane searches for one point, by sorting keys that hold a distance above a candidate's rank.
#include <algorithm>
#include <cmath>

#include "cells.h"
#include "matrix.h"
#include "sorting_network.h"
#include "threads.h"

namespace pointasnl {
namespace {

constexpr int32_t kRankBits = 63;
constexpr int32_t kFar = 0x7f800000;  // The bits of infinity.
constexpr Index kCopy = 16;           // Members that are copied at once.

// The points in the order of their cells, with one array for each axis.
struct SortedPoints {
  SortedPoints(const Members& members, const float* xyz, Index count) : stride(count + kCopy), values(4 * stride) {
    parallel_ranges(stride, 8, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) {
        const int32_t point = i < count ? members.points[i] : 0;
        for (int axis = 0; axis < 3; ++axis) values[axis * stride + i] = i < count ? xyz[3 * Index(point) + axis] : 0;
        std::memcpy(values + 3 * stride + i, &point, sizeof point);
      }
    });
  }
  Index stride;
  Buffer<> values;  // x, y, z, and the bits of the point's index.
};

struct Candidates {
  void collect(const Members& members, const SortedPoints& sorted, Index cell, const int32_t* around) {
    Index count = append(members, sorted, cell, 0);
    for (Index k = 0; k < kCellNeighbors && count < kCandidates; ++k) {
      if (around[k] != cell) count = append(members, sorted, around[k], count);
    }
    if (count < kCandidates) std::fill(values[0] + count, values[0] + kCandidates, INFINITY);
  }

  ALWAYS_INLINE Index append(const Members& members, const SortedPoints& sorted, Index cell, Index count) {
    const Index size = std::min(members.size(cell), kCandidates - count);
    const float* source = sorted.values + members.starts[cell];
    for (Index i = 0; i < size; i += kCopy) {
      UNROLL for (int row = 0; row < 4; ++row)
        std::memcpy(values[row] + count + i, source + row * sorted.stride + i, 4 * kCopy);
    }
    return count + size;
  }

  void write_keys(const float* point, float* keys) const {
    UNROLL for (int i = 0; i < kCandidates; i += kLanes) {
      const Floats dx = load(values[0] + i) - point[0], dy = load(values[1] + i) - point[1];
      const Floats dz = load(values[2] + i) - point[2];
      store(keys + i, Floats((Ints(dx * dx + dy * dy + dz * dz) & ~kRankBits) | (kLaneNumbers + i)));
    }
  }

  alignas(64) float values[4][kCandidates + kCopy] = {};
};

// Up to kLanes points that wait to be searched together.
class Queries {
 public:
  explicit Queries(int32_t* neighbors) : neighbors_(neighbors) {}

  void add(int32_t point, const float* xyz, const Candidates& candidates) {
    candidates.write_keys(xyz + 3 * Index(point), keys_[count_]);
    std::memcpy(indices_[count_], candidates.values[3], sizeof indices_[0]);
    points_[count_] = point;
    if (++count_ == kLanes) search();
  }

  void search() {
    alignas(64) float by_rank[kCandidates][kLanes];
    transpose(kLanes, kCandidates, keys_[0], kCandidates, by_rank[0], kLanes);
    Ints best[kCellNeighbors], batch[kCellNeighbors];
    std::memcpy(best, by_rank, sizeof best);
    sort_keys<0, kCellNeighbors>(best);
    for (Index first = kCellNeighbors; first < kCandidates; first += kCellNeighbors) {
      std::memcpy(batch, by_rank[first], sizeof batch);
      merge_lowest<kCellNeighbors, kCellNeighbors>(best, batch);
    }
    alignas(64) int32_t keys[kCellNeighbors][kLanes];
    std::memcpy(keys, best, sizeof best);
    for (Index lane = 0; lane < count_; ++lane) {
      int32_t* row = neighbors_ + points_[lane] * kCellNeighbors;
      UNROLL for (Index k = 0; k < kCellNeighbors; ++k)
        row[k] = indices_[lane][keys[k][lane] & kRankBits];
      for (Index k = kCellNeighbors - 1; k >= 0 && keys[k][lane] >= kFar; --k) row[k] = points_[lane];
    }
    count_ = 0;
  }

 private:
  alignas(64) float keys_[kLanes][kCandidates] = {};
  int32_t indices_[kLanes][kCandidates], points_[kLanes], *neighbors_;
  Index count_ = 0;
};

}  // namespace

void cell_neighbors(Parents parents, const float* xyz, const int32_t* around, int32_t* neighbors) {
  const Members members(parents);
  const SortedPoints sorted(members, xyz, parents.points);
  parallel_ranges(parents.cells, 150 * (1 + parents.points / (parents.cells + 1)), [&](Range range) {
    Candidates candidates;
    Queries queries(neighbors);
    for (Index cell = range.begin; cell < range.end; ++cell) {
      candidates.collect(members, sorted, cell, around + cell * kCellNeighbors);
      for (const int32_t* point = members.begin(cell); point < members.end(cell); ++point)
        queries.add(*point, xyz, candidates);
    }
    queries.search();
  });
}

}  // namespace pointasnl
