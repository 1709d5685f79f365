#include "matrix.h"

#include <algorithm>
#include <type_traits>

namespace pointasnl {
namespace {

constexpr int kPanelVectors = kPanel / kLanes;

// As many rows as leave the sums, one row of the right factor and a broadcast value in registers.
constexpr int tile_rows(int vectors) { return 2 * vectors <= kPanelVectors ? 8 : 6; }

// Rows that stay in cache while every panel passes.
constexpr Index kRowGroup = 48;

constexpr Index kStepDepth = 32;  // Between two steps of a lookahead.

// One panel's product, `rows` rows at a time, for as long as that many are left. `last` loads the last vector.
template <int rows, int vectors, class Lanes>
void sweep(Index num_rows, Index depth, View left, Panels right, const Output& target, Lanes last, Lookahead* ahead) {
  const auto load_at = [last](const float* row, int v) {
    return v == vectors - 1 ? last.load(row + v * kLanes) : load(row + v * kLanes);
  };
  const Output output = target;
  Index row = 0;
  for (; row + rows <= num_rows; row += rows) {
    Floats sums[rows][vectors];
    UNROLL for (int r = 0; r < rows; ++r) {
      UNROLL for (int v = 0; v < vectors; ++v)
        sums[r][v] = Floats{};
    }
    const float* a = left.from(row, 0).data;
    const float* b = right.data;
    for (Index remaining = depth; remaining > 0; remaining -= kStepDepth) {
      if (ahead) ahead->step();
      for (Index k = std::min(remaining, kStepDepth); k > 0; --k, a += left.column_stride, b += right.row_stride) {
        Floats factors[vectors];
        UNROLL for (int v = 0; v < vectors; ++v)
          factors[v] = load_at(b, v);
        UNROLL for (int r = 0; r < rows; ++r) {
          const Floats value = splat(a[r * left.row_stride]);
          UNROLL for (int v = 0; v < vectors; ++v)
            sums[r][v] += value * factors[v];
        }
      }
    }
    if (output.addend) {
      const float* addend = output.addend + row * output.stride;
      UNROLL for (int r = 0; r < rows; ++r, addend += output.stride) {
        UNROLL for (int v = 0; v < vectors; ++v)
          sums[r][v] += load_at(addend, v);
      }
    }
    if (output.scale) {
      UNROLL for (int v = 0; v < vectors; ++v) {
        const Floats scale = load_at(output.scale, v), shift = load_at(output.shift, v);
        UNROLL for (int r = 0; r < rows; ++r)
          sums[r][v] = leaky_relu(sums[r][v] * scale + shift, output.slope);
      }
    }
    float* result = output.data + row * output.stride;
    UNROLL for (int r = 0; r < rows; ++r, result += output.stride) {
      UNROLL for (int v = 0; v < vectors - 1; ++v)
        store(result + v * kLanes, sums[r][v]);
      last.store(result + (vectors - 1) * kLanes, sums[r][vectors - 1]);
    }
  }
  if constexpr (rows > 1) {
    if (row == num_rows) return;
    constexpr int fewer = rows > 4 ? 4 : rows - 1;
    sweep<fewer, vectors>(num_rows - row, depth, left.from(row, 0), right, output.from(row, 0), last, ahead);
  }
}

template <int vectors = kPanelVectors>
ALWAYS_INLINE void multiply_panel(Index rows, Index depth, Index columns, View left, Panels right, const Output& output,
                                  Lookahead* ahead) {
  constexpr Index kBeforeLast = (vectors - 1) * kLanes;
  if (columns >= vectors * kLanes) {
    sweep<tile_rows(vectors), vectors>(rows, depth, left, right, output, AllLanes(), ahead);
  } else if (columns > kBeforeLast) {
    sweep<tile_rows(vectors), vectors>(rows, depth, left, right, output, FirstLanes(columns - kBeforeLast), ahead);
  } else if constexpr (vectors > 1) {
    multiply_panel<vectors - 1>(rows, depth, columns, left, right, output, ahead);
  }
}

template <int half>
struct Zipped {
  static constexpr int from(int lane) { return half * kLanes / 2 + lane / 2 + lane % 2 * kLanes; }
};

// Zipping the first half of the rows with the second, log2(kLanes) times, transposes them.
ALWAYS_INLINE void transpose_square(Floats* rows) {
  UNROLL for (int round = 1; round < kLanes; round *= 2) {
    Floats zipped[kLanes];
    UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = shuffle<Zipped<0>>(rows[i], rows[i + kLanes / 2]);
      zipped[2 * i + 1] = shuffle<Zipped<1>>(rows[i], rows[i + kLanes / 2]);
    }
    UNROLL for (int i = 0; i < kLanes; ++i)
      rows[i] = zipped[i];
  }
}

}  // namespace

void multiply(Index rows, Index depth, Index columns, View left, Panels right, const Output& output, Lookahead* ahead) {
  if (ahead) ahead->spread_over(divide_up(rows, 8) * divide_up(columns, kPanel) * divide_up(depth, kStepDepth));
  const Index group = columns > kPanel ? kRowGroup : rows;
  for (Index row = 0; row < rows; row += group) {
    Panels panel = right;
    for (Index column = 0; column < columns; column += kPanel, panel.data += right.panel_stride) {
      multiply_panel(std::min(group, rows - row), depth, columns - column, left.from(row, 0), panel,
                     output.from(row, column), ahead);
    }
  }
  if (ahead) ahead->clear();
}

void transpose(Index rows, Index columns, const float* source, Index source_stride, float* target,
               Index target_stride) {
  for (Index row = 0; row < rows; row += kLanes) {
    for_vectors(columns, [&](Index column, auto lanes) {
      Floats square[kLanes];
      UNROLL for (int i = 0; i < kLanes; ++i) {
        square[i] = row + i < rows ? lanes.load(source + (row + i) * source_stride + column) : Floats{};
      }
      transpose_square(square);
      UNROLL for (int i = 0; i < kLanes; ++i) {
        if (column + i < columns) store(target + (column + i) * target_stride + row, square[i]);
      }
    });
  }
}

Panels PackedMatrix::pack(Index depth, Index columns, View source) {
  const Index stride = std::min(kPanel, round_up(columns, kLanes));
  float* data = data_;
  if (source.column_stride == 1) {
    for (Index k = 0; k < depth; ++k) {
      for_vectors(columns, [&](Index c, auto lanes) {
        store(data + c / kPanel * kPanel * depth + k * stride + c % kPanel, lanes.load(source.from(k, 0).data + c));
      });
    }
  } else {
    for (Index c = 0; c < columns; c += kPanel) {
      transpose(std::min(kPanel, columns - c), depth, source.from(0, c).data, source.column_stride, data + c * depth,
                stride);
    }
  }
  return {data, stride, kPanel * depth};
}

}  // namespace pointasnl
