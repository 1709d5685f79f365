// A radix sort that passes over the digits in which no two keys differ.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "geometry.h"
#include "memory.h"
#include "threads.h"

namespace pointasnl {
namespace {

constexpr int kDigitBits = 11;

// The low 21 bits, with two zeros after each.
uint64_t spread(uint64_t bits) {
  bits &= 0x1fffff;
  bits = (bits | bits << 32) & 0x1f00000000ffff;
  bits = (bits | bits << 16) & 0x1f0000ff0000ff;
  bits = (bits | bits << 8) & 0x100f00f00f00f00f;
  bits = (bits | bits << 4) & 0x10c30c30c30c30c3;
  return (bits | bits << 2) & 0x1249249249249249;
}

}  // namespace

void z_order(const float* xyz, Index count, double cell_size, int32_t* order, int32_t* is_first) {
  Buffer<uint64_t> keys(count), next_keys(count);
  parallel_ranges(count, 40, [&](Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      uint64_t key = 0;
      for (int axis = 0; axis < 3; ++axis)
        key = 2 * key + spread(int64_t(std::floor(xyz[3 * i + axis] / cell_size)) + (1 << 20));
      keys[i] = ~key;
    }
  });
  uint64_t differing = 0;
  for (Index i = 0; i < count; ++i) differing |= keys[i] ^ keys[0];
  int32_t *rows = order, *next_rows = is_first;
  std::iota(rows, rows + count, 0);
  for (int shift = 0; shift < 64; shift += kDigitBits) {
    const auto digit = [shift](uint64_t key) { return key >> shift & ((1 << kDigitBits) - 1); };
    if (digit(differing) == 0) continue;
    std::vector<int32_t> starts((1 << kDigitBits) + 1);
    for (Index i = 0; i < count; ++i) ++starts[digit(keys[i]) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (Index i = 0; i < count; ++i) {
      const int32_t place = starts[digit(keys[i])]++;
      next_keys[place] = keys[i], next_rows[place] = rows[i];
    }
    std::swap(keys, next_keys);
    std::swap(rows, next_rows);
  }
  if (rows != order) std::copy_n(rows, count, order);
  for (Index i = 0; i < count; ++i) is_first[i] = i == 0 || keys[i] != keys[i - 1];
}

}  // namespace pointasnl
