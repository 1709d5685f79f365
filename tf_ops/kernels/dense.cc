#include "dense.h"

#include <algorithm>

#include "matrix.h"
#include "shared_sum.h"
#include "sums.h"
#include "threads.h"

namespace pointasnl {
namespace {

constexpr Index kBlockFloats = 64 << 10;  // A packed block of the right factor stays in the level 2 cache.
constexpr Index kRowBlock = 48;

// One of the products that add up to a result. left: (rows, depth), right: (depth, columns).
struct Term {
  View left, right;
  Index depth;
};

Index cycles_for(Index rows, Index depth, Index columns) {
  return (rows + 8) * (depth + 8) * round_up(columns, kLanes) / (2 * kLanes);
}

void look_at(Lookahead& ahead, View block, Index rows, Index columns) {
  if (block.column_stride == 1) return ahead.add(block.data, rows, columns, block.row_stride);
  ahead.add(block.data, columns, rows, block.column_stride);
}

// Multiplies one rectangle of the result on one thread, and calls finished(rows, columns) while they are in cache.
template <class Finished>
void multiply_blocks(const std::vector<Term>& terms, Range rows, Range columns, const Output& output,
                     Finished finished) {
  if (rows.size() == 0 || columns.size() == 0) return;
  Index deepest = 1;
  for (const Term& term : terms) deepest = std::max(deepest, term.depth);
  const Index room = rounds_factors(rows.size(), deepest, columns.size()) ? 2 * kBlockFloats : kBlockFloats;
  const Index most_columns =
      std::min(round_up(columns.size(), kPanel), room / std::min<Index>(deepest, 256) / kPanel * kPanel);
  const Index most_depth = std::min({deepest, room / most_columns, Index(512)});
  PackedMatrix packed(most_depth, most_columns);
  Buffer<> packed_left(terms[0].left.column_stride == 1 ? 0 : most_depth * kRowBlock);

  Lookahead ahead;

  for (Index column = columns.begin; column < columns.end; column += most_columns) {
    const Index width = std::min(most_columns, columns.end - column);
    for (const Term& term : terms) {
      const Index steps = std::max<Index>(1, divide_up(term.depth, most_depth));
      for (Index step = 0; step < steps; ++step) {
        const Range slice = piece(term.depth, steps, step);
        const bool first = &term == &terms.front() && step == 0, last = &term == &terms.back() && step == steps - 1;
        Output partial = output;
        if (!first) partial.addend = output.data;
        if (!last) partial.scale = nullptr;
        const View block = term.right.from(slice.begin, column);
        const bool read_once = rows.size() <= 6 && block.column_stride == 1;
        const Panels right =
            read_once ? Panels{block.data, block.row_stride} : packed.pack(slice.size(), width, block, rows.size());
        for (Index row = rows.begin; row < rows.end; row += kRowBlock) {
          const Index height = std::min(kRowBlock, rows.end - row);
          View left = term.left.from(row, slice.begin);
          // Read in place, long strides would all map to a few cache sets. Rounding makes a copy anyway.
          if (left.column_stride != 1 && !right.is_paired) {
            for (Index k = 0; k < slice.size(); ++k)
              copy_row(left.from(0, k).data, packed_left + k * kRowBlock, height);
            left = {packed_left, 1, kRowBlock};
          }
          const Index next_row = row + height < rows.end ? row + height : rows.begin;
          const Index next_height = std::min(kRowBlock, rows.end - next_row);
          const Range next_slice = piece(term.depth, steps, step + 1);
          const Range left_slice = next_row > row ? slice : next_slice;
          look_at(ahead, term.left.from(next_row, left_slice.begin), next_height, left_slice.size());
          if (next_row > row && first) {
            ahead.add(output.from(next_row, column).data, next_height, width, output.stride);
            if (output.addend) ahead.add(output.from(next_row, column).addend, next_height, width, output.stride);
          }
          // This row block's share of the right factor's next block.
          const Index blocks = divide_up(rows.size(), kRowBlock), block = (row - rows.begin) / kRowBlock;
          if (next_slice.size() > 0) {
            const Range share = piece(next_slice.size(), blocks, block, 16);
            look_at(ahead, term.right.from(next_slice.begin + share.begin, column), share.size(), width);
          } else if (column + width < columns.end) {
            const Range share = piece(piece(term.depth, steps, 0).size(), blocks, block, 16);
            look_at(ahead, term.right.from(share.begin, column + width), share.size(),
                    std::min(most_columns, columns.end - column - width));
          }
          multiply(height, slice.size(), width, left, right, partial.from(row, column), &ahead);
          if (last) finished(Range{row, row + height}, Range{column, column + width});
        }
      }
    }
  }
}

void multiply_in_parallel(const std::vector<Term>& terms, Index rows, Index columns, const Output& output,
                          double* sums = nullptr) {
  Index depth = 0;
  for (const Term& term : terms) depth += term.depth;
  const Index threads = threads_for(cycles_for(rows, depth, columns));
  // Each row part packs the right factor anew, so a result with few rows is cut by columns.
  const Index column_parts = rows < 2 * columns ? std::gcd(threads, divide_up(std::max<Index>(columns, 1), kPanel)) : 1;
  const Index row_parts =
      threads / column_parts * (threads == 1 ? 1 : std::clamp<Index>(rows / (threads * 1024), 1, 8));
  ColumnSums column_sums(sums ? row_parts : 0, columns);
  parallel_for(row_parts * column_parts, threads, [&](Index task) {
    const Index row_part = task / column_parts;
    multiply_blocks(terms, piece(rows, row_parts, row_part, 2),
                    piece(columns, column_parts, task % column_parts, kPanel), output, [&](Range rows, Range columns) {
                      if (!sums) return;
                      const float* block = output.from(rows.begin, columns.begin).data;
                      column_sums.add(row_part, columns, block, rows.size(), output.stride);
                    });
  });
  if (sums) column_sums.write(sums);
}

// target = inputᵀ · gradient. A small target is split along the long sum instead.
void sum_outer_products(DenseInput input, const float* gradient, Index rows, Index units, float* target) {
  const auto term = [&](Range range) {
    return Term{View{input.data, input.width}.from(range.begin, 0).transposed(),
                View{gradient, units}.from(range.begin, 0), range.size()};
  };
  if (input.width * units > 8 * rows || input.width * units > kBlockFloats) {
    return multiply_in_parallel({term({0, rows})}, input.width, units, {target, units});
  }
  const Index threads = threads_for(cycles_for(input.width, rows, units));
  SharedSum sum(target, 1, threads, input.width * units);
  parallel_for(threads, threads, [&](Index task) {
    multiply_blocks({term(piece(rows, threads, task))}, {0, input.width}, {0, units}, {sum.start(task), units},
                    [](Range, Range) {});
  });
  sum.finish();
}

}  // namespace

void dense(const Dense& map, const float* addend, const float* affine, float slope, float* output, double* sums) {
  std::vector<Term> terms;
  const float* kernel = map.kernel;
  for (const DenseInput& input : map.inputs) {
    terms.push_back({{input.data, input.width}, {kernel, map.units}, input.width});
    kernel += input.width * map.units;
  }
  const float* shift = affine ? affine + map.units : nullptr;
  multiply_in_parallel(terms, map.rows, map.units, {output, map.units, addend, affine, shift, slope}, sums);
}

void dense_input_gradient(const float* kernel_rows, const float* output_gradient, Index rows, Index width, Index units,
                          float* input_gradient) {
  const Term term{{output_gradient, units}, View{kernel_rows, units}.transposed(), units};
  multiply_in_parallel({term}, rows, width, {input_gradient, width});
}

void dense_kernel_gradient(const Dense& map, const float* output_gradient, float* kernel_gradient) {
  for (const DenseInput& input : map.inputs) {
    sum_outer_products(input, output_gradient, map.rows, map.units, kernel_gradient);
    kernel_gradient += input.width * map.units;
  }
}

}  // namespace pointasnl
