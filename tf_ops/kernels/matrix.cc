#include "matrix.h"

#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "bfloat16.h"
#include "threads.h"

namespace pointasnl {
namespace {

constexpr int kPanelVectors = kPanel / kLanes;

// As many rows as leave the sums, one row of the right factor and a broadcast value in registers.
constexpr int tile_rows(int vectors) { return 2 * vectors <= kPanelVectors ? 8 : 6; }

// Rows that stay in cache while every panel passes.
constexpr Index kRowGroup = 48;

constexpr Index kStepDepth = 32;  // Between two steps of a lookahead.

constexpr Index kThin = 16;

// One panel's product, `rows` rows at a time, for as long as that many are left. `last` loads the last vector.
template <bool paired, int rows, int vectors, class Lanes>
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
            sums[r][v] = paired ? add_pair_products(sums[r][v], value, factors[v]) : sums[r][v] + value * factors[v];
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
    sweep<paired, fewer, vectors>(num_rows - row, depth, left.from(row, 0), right, output.from(row, 0), last, ahead);
  }
}

template <bool paired, int vectors = kPanelVectors>
ALWAYS_INLINE void multiply_panel(Index rows, Index depth, Index columns, View left, Panels right, const Output& output,
                                  Lookahead* ahead) {
  constexpr Index kBeforeLast = (vectors - 1) * kLanes;
  if (columns >= vectors * kLanes) {
    sweep<paired, tile_rows(vectors), vectors>(rows, depth, left, right, output, AllLanes(), ahead);
  } else if (columns > kBeforeLast) {
    sweep<paired, tile_rows(vectors), vectors>(rows, depth, left, right, output, FirstLanes(columns - kBeforeLast),
                                               ahead);
  } else if constexpr (vectors > 1) {
    multiply_panel<paired, vectors - 1>(rows, depth, columns, left, right, output, ahead);
  }
}

template <bool paired>
ALWAYS_INLINE void multiply_panels(Index rows, Index depth, Index columns, View left, Panels right,
                                   const Output& output, Lookahead* ahead) {
  for (Index column = 0; column < columns; column += kPanel, right.data += right.panel_stride) {
    multiply_panel<paired>(rows, depth, columns - column, left, right, output.from(0, column), ahead);
  }
}

// A thread's room for a rounded factor. It grows to the largest block that the thread has multiplied.
class Scratch {
 public:
  float* room(Index size) {
    if (size > size_) data_ = Buffer<>(size_ = size);
    return data_;
  }

 private:
  Buffer<> data_;
  Index size_ = 0;
};

// Pairs each row's adjacent values. The target's rows are filled up to a whole vector.
void pair_along_rows(Index rows, Index width, const float* source, Index source_stride, float* target, Index stride) {
  const Index whole = width / (2 * kLanes) * 2 * kLanes, rest = width - whole;
  const FirstLanes first(std::min<Index>(rest, kLanes)), second(std::max<Index>(rest - kLanes, 0));
  for (Index row = 0; row < rows; ++row, source += source_stride, target += stride) {
    for (Index c = 0; c < whole; c += 2 * kLanes) {
      store(target + c / 2, pair_neighbors(load(source + c), load(source + c + kLanes)));
    }
    if (rest)
      store(target + whole / 2, pair_neighbors(first.load(source + whole), second.load(source + whole + kLanes)));
  }
}

// Makes one row of every two. An odd last row is paired with zeros.
void pair_rows(Index rows, Index width, const float* source, Index source_stride, float* target, Index stride) {
  for (; rows >= 2; rows -= 2, source += 2 * source_stride, target += stride) {
    for_vectors(width, [=](Index c, auto lanes) {
      store(target + c, pair_lanes(lanes.load(source + c), lanes.load(source + source_stride + c)));
    });
  }
  if (!rows) return;
  for_vectors(width, [=](Index c, auto lanes) { store(target + c, pair_lanes(lanes.load(source + c), Floats{})); });
}

// The layout of a packed right-hand factor.
Panels panels_at(const float* data, Index depth, Index columns, bool is_paired) {
  const Index stride = std::min(kPanel, round_up(columns, kLanes));
  return {data, stride, kPanel * (is_paired ? divide_up(depth, 2) : depth), is_paired};
}

Panels pair_panels(Index depth, Index columns, Panels source, float* target) {
  const Panels paired = panels_at(target, depth, columns, true);
  for (Index c = 0; c < columns; c += kPanel, source.data += source.panel_stride, target += paired.panel_stride) {
    pair_rows(depth, std::min(kPanel, columns - c), source.data, source.row_stride, target, paired.row_stride);
  }
  return paired;
}

// A pair of bfloat16 values has the size of a float, so the same sweep serves, at half the depth.
void multiply_paired(Index rows, Index depth, Index columns, View left, Panels right, const Output& output,
                     Lookahead* ahead) {
  thread_local Scratch left_scratch, right_scratch;
  const Index pairs = divide_up(depth, 2), stride = round_up(pairs, kLanes);
  if (!right.is_paired)
    right = pair_panels(depth, columns, right, right_scratch.room(pairs * round_up(columns, kPanel)));
  float* room = left_scratch.room(kRowGroup * stride);
  for (Index row = 0; row < rows; row += kRowGroup) {
    const Index height = std::min(kRowGroup, rows - row);
    View paired{room, stride};
    if (left.column_stride == 1) {
      pair_along_rows(height, depth, left.from(row, 0).data, left.row_stride, room, stride);
    } else {
      pair_rows(depth, height, left.from(row, 0).data, left.column_stride, room, kRowGroup);
      paired = {room, 1, kRowGroup};
    }
    multiply_panels<true>(height, pairs, columns, paired, right, output.from(row, 0), ahead);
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

bool has_bfloat16() {
#if defined(__AVX512F__)
  static const bool has_it = __builtin_cpu_supports("avx512bf16");
#else
  static const bool has_it = std::getenv("POINTASNL_EMULATE_BFLOAT16");
#endif
  return has_it;
}

bool rounds_factors(Index rows, Index depth, Index columns) {
  return allows_bfloat16 && std::min({rows, depth, columns}) >= kThin && has_bfloat16();
}

void multiply(Index rows, Index depth, Index columns, View left, Panels right, const Output& output, Lookahead* ahead) {
  const bool is_paired = right.is_paired || rounds_factors(rows, depth, columns);
  const Index steps = divide_up(depth, is_paired ? 2 * kStepDepth : kStepDepth);
  if (ahead) ahead->spread_over(divide_up(rows, 8) * divide_up(columns, kPanel) * steps);
  if (is_paired) {
    multiply_paired(rows, depth, columns, left, right, output, ahead);
  } else {
    const Index group = columns > kPanel ? kRowGroup : rows;
    for (Index row = 0; row < rows; row += group) {
      multiply_panels<false>(std::min(group, rows - row), depth, columns, left.from(row, 0), right, output.from(row, 0),
                             ahead);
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

Panels PackedMatrix::pack(Index depth, Index columns, View source, Index left_rows) {
  float* data = data_;
  const Panels panels = panels_at(data, depth, columns, rounds_factors(left_rows, depth, columns));
  const Index stride = panels.row_stride;
  if (source.column_stride == 1) {
    if (panels.is_paired) return pair_panels(depth, columns, {source.data, source.row_stride}, data);
    for (Index k = 0; k < depth; ++k) {
      for_vectors(columns, [&](Index c, auto lanes) {
        store(data + c / kPanel * kPanel * depth + k * stride + c % kPanel, lanes.load(source.from(k, 0).data + c));
      });
    }
    return panels;
  }
  const Index pairs = divide_up(depth, 2), paired_stride = round_up(pairs, kLanes);
  thread_local Scratch scratch;
  float* paired = panels.is_paired ? scratch.room(kPanel * paired_stride) : nullptr;
  for (Index c = 0; c < columns; c += kPanel, data += panels.panel_stride) {
    const Index width = std::min(kPanel, columns - c);
    if (panels.is_paired) {
      pair_along_rows(width, depth, source.from(0, c).data, source.column_stride, paired, paired_stride);
      transpose(width, pairs, paired, paired_stride, data, stride);
    } else {
      transpose(width, depth, source.from(0, c).data, source.column_stride, data, stride);
    }
  }
  return panels;
}

}  // namespace pointasnl
