#include "local_cell.h"

#include "matrix.h"
#include "sums.h"

namespace pointasnl {
namespace {

// Takes a few neighbourhoods at a time: enough rows to fill register tiles, few enough to stay in cache.
struct Blocks {
  explicit Blocks(const Edges& edges)
      : count(edges.neighbors.count),
        centers(std::max<Index>(1, (edges.width > 32 ? 64 : 96) / std::max<Index>(count, 1))) {}

  Buffer<> scratch(Index stride) const { return Buffer<>(centers * count * stride); }

  // The block after this one.
  Range after(Range block, Range range) const { return {block.end, std::min(block.end + centers, range.end)}; }

  // Calls body(centers, their number of edges).
  template <class Body>
  void cover(Range range, Body body) const {
    for (Index first = range.begin; first < range.end; first += centers) {
      const Range block{first, std::min(first + centers, range.end)};
      body(block, block.size() * count);
    }
  }

  Index count, centers;
};

Index cycles_per_center(const Edges& edges, Index units) {
  return edges.neighbors.count * edges.stride() * (units + 8) / (2 * kLanes);
}

CloudParts split_centers(const Edges& edges, Index units) {
  return CloudParts(edges.neighbors.batch, edges.neighbors.centers, cycles_per_center(edges, units));
}

}  // namespace

void edge_sums(const Edges& edges, double* sums) {
  const CloudParts parts = split_centers(edges, 0);
  const Blocks blocks(edges);
  ColumnSums column_sums(parts.tasks(), edges.width);
  parts.run([&](Index task, Range range) {
    const Buffer<> rows = blocks.scratch(edges.stride());
    blocks.cover(range, [&](Range centers, Index num_rows) {
      edges.fill(centers, rows, edges.stride());
      column_sums.add(task, {0, edges.width}, rows, num_rows, edges.stride());
    });
  });
  column_sums.write(sums);
}

void edge_sums_gradient(const Edges& edges, const double* sums_gradient, EdgeTargets targets) {
  const CloudParts parts = split_centers(edges, 0);
  const Blocks blocks(edges);
  const SumsGradient through_sums(sums_gradient, edges.width);
  const Index stride = edges.stride();
  EdgeGradients gradients(edges, parts, targets);
  parts.run([&](Index task, Range range) {
    auto collector = gradients.start(task);
    const Buffer<> rows = blocks.scratch(stride), row_gradients = blocks.scratch(stride);
    blocks.cover(range, [&](Range centers, Index num_rows) {
      edges.fill(centers, rows, stride);
      through_sums.apply(num_rows, stride, rows, nullptr, row_gradients);
      collector.add(centers, rows, row_gradients, stride);
    });
  });
  gradients.finish();
}

void edge_dense(const Edges& edges, const float* kernel, Index units, float* output, double* sums) {
  const CloudParts parts = split_centers(edges, units);
  const Blocks blocks(edges);
  PackedMatrix packed(edges.width, units);
  const Panels right = packed.pack(edges.width, units, {kernel, units});
  ColumnSums column_sums(parts.tasks(), units);
  parts.run([&](Index task, Range range) {
    const Buffer<> rows = blocks.scratch(edges.stride());
    Lookahead ahead;
    blocks.cover(range, [&](Range centers, Index num_rows) {
      float* result = output + centers.begin * blocks.count * units;
      edges.fill(centers, rows, edges.stride());
      edges.look_at(blocks.after(centers, range), ahead);
      ahead.add(result + num_rows * units, blocks.after(centers, range).size() * blocks.count * units);
      multiply(num_rows, edges.width, units, {rows, edges.stride()}, right, {result, units}, &ahead);
      column_sums.add(task, {0, units}, result, num_rows, units);
    });
  });
  column_sums.write(sums);
}

void edge_dense_gradient(const Edges& edges, const float* kernel, Index units, const float* output,
                         const float* output_gradient, const double* sums_gradient, EdgeTargets targets,
                         float* kernel_gradient) {
  const CloudParts parts = split_centers(edges, 2 * units);
  const Blocks blocks(edges);
  const Index width = edges.width, stride = edges.stride();
  PackedMatrix packed(units, width);
  const Panels transposed_kernel = packed.pack(units, width, View{kernel, units}.transposed());
  const SumsGradient through_sums(sums_gradient, units);
  EdgeGradients gradients(edges, parts, targets);
  SharedSum kernel_sum(kernel_gradient, 1, parts.tasks(), width * units);
  parts.run([&](Index task, Range range) {
    auto collector = gradients.start(task);
    float* kernel_share = kernel_sum.start(task);
    const Buffer<> rows = blocks.scratch(stride), row_gradients = blocks.scratch(stride), whole = blocks.scratch(units);
    Lookahead ahead;
    blocks.cover(range, [&](Range centers, Index num_rows) {
      const Index at = centers.begin * blocks.count * units;
      through_sums.apply(num_rows, units, output + at, output_gradient + at, whole);
      edges.fill(centers, rows, stride);
      const Index next = at + num_rows * units, next_size = blocks.after(centers, range).size() * blocks.count * units;
      ahead.add(output + next, next_size);
      edges.look_at(blocks.after(centers, range), ahead);
      multiply(width, num_rows, units, View{rows, stride}.transposed(), {whole, units}, added_to(kernel_share, units),
               &ahead);
      ahead.add(output_gradient + next, next_size);
      collector.look_at(centers, ahead);
      multiply(num_rows, units, width, {whole, units}, transposed_kernel, {row_gradients, stride}, &ahead);
      collector.add(centers, rows, row_gradients, stride);
    });
  });
  gradients.finish();
  kernel_sum.finish();
}

void point_conv(const Edges& values, HiddenUnit hidden, const Edges& weights, float* output) {
  const Blocks blocks(values);
  const Index units = hidden.kernel ? hidden.units : 0, width = hidden.kernel ? units : values.width;
  const Index stride = round_up(width, kLanes), size = width * weights.width;
  PackedMatrix packed(values.width, units);
  const Panels right = hidden.kernel ? packed.pack(values.width, units, {hidden.kernel, units}) : Panels{};
  parallel_ranges(values.neighbors.all_centers(), cycles_per_center(values, units + weights.width), [&](Range range) {
    const Buffer<> inputs = blocks.scratch(hidden.kernel ? values.stride() : 0), rows = blocks.scratch(stride);
    const Buffer<> weight_rows(blocks.count * weights.stride());
    Lookahead ahead;
    blocks.cover(range, [&](Range centers, Index num_rows) {
      values.fill(centers, hidden.kernel ? inputs : rows, values.stride());
      if (hidden.kernel) {
        values.look_at(blocks.after(centers, range), ahead);
        ahead.add(output + centers.begin * size, centers.size() * size);
        multiply(num_rows, values.width, units, {inputs, values.stride()}, right,
                 {rows, stride, nullptr, hidden.affine, hidden.affine + units, 0}, &ahead);
      }
      for (Index center = centers.begin; center < centers.end; ++center) {
        weights.fill(center, weight_rows);
        const View own_rows = View{rows, stride}.from((center - centers.begin) * blocks.count, 0);
        weights.look_at({center + 1, std::min(center + 2, range.end)}, ahead);
        if (const Index next = center + blocks.centers; next < range.end && !hidden.kernel) {
          values.look_at({next, next + 1}, ahead);
          ahead.add(output + next * size, size);
        }
        multiply(width, blocks.count, weights.width, own_rows.transposed(), {weight_rows, weights.stride()},
                 {output + center * size, weights.width}, &ahead);
      }
    });
  });
}

void point_conv_gradient(const Edges& values, const Edges& weights, const float* output_gradient,
                         EdgeTargets value_targets, EdgeTargets weight_targets) {
  const CloudParts parts = split_centers(values, 2 * weights.width);
  const Index count = values.neighbors.count, stride = values.stride(), weight_stride = weights.stride();
  EdgeGradients value_gradients(values, parts, value_targets), weight_gradients(weights, parts, weight_targets);
  parts.run([&](Index task, Range range) {
    auto value_collector = value_gradients.start(task), weight_collector = weight_gradients.start(task);
    const Buffer<> rows(count * stride), weight_rows(count * weight_stride);
    const Buffer<> gradients(count * std::max(stride, weight_stride));
    PackedMatrix packed(weights.width, values.width);
    const Index size = values.width * weights.width;
    Lookahead ahead;
    for (Index center = range.begin; center < range.end; ++center) {
      const float* outer = output_gradient + center * size;
      const Range next{center + 1, std::min(center + 2, range.end)};
      values.fill(center, rows);
      weights.fill(center, weight_rows);
      values.look_at(next, ahead);
      weights.look_at(next, ahead);
      ahead.add(outer + size, next.size() * size);
      multiply(count, values.width, weights.width, {rows, stride}, {outer, weights.width}, {gradients, weight_stride},
               &ahead);
      weight_collector.add({center, center + 1}, weight_rows, gradients, weight_stride);
      const Panels transposed =
          packed.pack(weights.width, values.width, View{outer, weights.width}.transposed(), count);
      value_collector.look_at(next, ahead);
      weight_collector.look_at(next, ahead);
      multiply(count, weights.width, stride, {weight_rows, weight_stride}, transposed, {gradients, stride}, &ahead);
      value_collector.add({center, center + 1}, rows, gradients, stride);
    }
  });
  value_gradients.finish();
  weight_gradients.finish();
}

}  // namespace pointasnl
