#include "decoder.h"

#include <vector>

#include "matrix.h"

namespace pointasnl {
namespace {

constexpr Index kRowBlock = 24;

// For each point of one cloud, the entries of a neighbour table that name it, in order.
template <class Entry>
class Inverse {
 public:
  template <class MakeEntry>
  Inverse(const Neighbors& table, Index cloud, MakeEntry make_entry)
      : starts_(Buffer<Index>::zeros(table.points + 2)), entries_(table.centers * table.count) {
    const int32_t* indices = table.of(cloud * table.centers);
    for (Index i = 0; i < table.centers * table.count; ++i) ++starts_[Index(indices[i]) + 2];
    std::partial_sum(&starts_[0], starts_ + table.points + 2, &starts_[0]);
    for (Index center = 0, i = 0; center < table.centers; ++center) {
      for (Index k = 0; k < table.count; ++k, ++i) entries_[starts_[Index(indices[i]) + 1]++] = make_entry(center, i);
    }
  }

  const Entry* begin(Index point) const { return entries_ + starts_[point]; }
  const Entry* end(Index point) const { return entries_ + starts_[point + 1]; }

 private:
  Buffer<Index> starts_;
  Buffer<Entry> entries_;
};

// The centers that one coarse point reaches, each with its row of mixed weights.
class Reach {
 public:
  Reach(const Decoder& decoder, Index cloud)
      : edges_(decoder.weights),
        first_point_(cloud * edges_.neighbors.points),
        first_center_(cloud * edges_.neighbors.centers),
        fine_points_(decoder.sources, cloud,
                     [shares = decoder.shares + first_point_ * decoder.sources.count](Index fine, Index i) {
                       return Share{int32_t(fine), shares[i]};
                     }),
        users_(edges_.neighbors, cloud, [](Index center, Index) { return int32_t(center); }),
        slots_(edges_.neighbors.centers),
        stride(edges_.stride()),
        centers(edges_.neighbors.centers + 1),
        rows(edges_.neighbors.centers * stride) {
    std::fill_n(&slots_[0], edges_.neighbors.centers, -1);
  }

  void find(Index coarse) {
    for (Index slot = 0; slot < count; ++slot) slots_[centers[slot]] = -1;
    coarse_ = coarse;
    int32_t found = 0, *slots = slots_, *list = centers;
    for (const Share* share = fine_points_.begin(coarse); share != fine_points_.end(coarse); ++share) {
      for (const int32_t *user = users_.begin(share->point), *end = users_.end(share->point); user != end; ++user) {
        const int32_t center = *user, slot = slots[center], fresh = slot < 0;
        list[found] = center;
        slots[center] = slot + (-fresh & (found + 1));
        found += fresh;
      }
    }
    count = found;
    float* mixed = rows;
    std::fill_n(mixed, count * stride, 0.f);
    for_edges([=](auto, Index, Index, Index at, Floats weight, float share) {
      store(mixed + at, load(mixed + at) + share * max(Floats{}, weight));
    });
  }

  // Calls body(lanes, offset in the cloud's point term, in its center term, in `rows`, the weight before its ReLU,
  // the share) for each vector of each edge whose neighbour interpolates from the coarse point.
  template <class Body>
  ALWAYS_INLINE void for_edges(Body body) const {
    const Index width = edges_.width, stride = this->stride;
    const float* point_term = edges_.point_term + first_point_ * width;
    const float* center_term = edges_.center_term + first_center_ * width;
    const int32_t* slots = slots_;
    for (const Share* share = fine_points_.begin(coarse_); share != fine_points_.end(coarse_); ++share) {
      const int32_t *begin = users_.begin(share->point), *end = users_.end(share->point);
      const float fraction = share->fraction;
      for_vectors(width, [&](Index c, auto lanes) {
        const Floats scale = lanes.load(edges_.affine + c), shift = lanes.load(edges_.affine + width + c);
        const Index point = share->point * width + c;
        const Floats own = lanes.load(point_term + point);
        for (const int32_t* user = begin; user != end; ++user) {
          const Index center = *user * width + c;
          body(lanes, point, center, slots[*user] * stride + c,
               (own - lanes.load(center_term + center)) * scale + shift, fraction);
        }
      });
    }
  }

 private:
  struct Share {
    int32_t point;
    float fraction;
  };

  const Edges& edges_;
  const Index first_point_, first_center_;
  const Inverse<Share> fine_points_;
  const Inverse<int32_t> users_;
  const Buffer<int32_t> slots_;
  Index coarse_ = 0;

 public:
  const Index stride;
  const Buffer<int32_t> centers;
  const Buffer<> rows;
  Index count = 0;
};

CloudParts split_coarse_points(const Decoder& decoder) {
  const Neighbors& sources = decoder.sources;
  const Index reach = 12 * sources.centers / std::max<Index>(sources.points, 1) + 1;
  return CloudParts(sources.batch, sources.points, reach * decoder.weights.width * decoder.units / (2 * kLanes));
}

}  // namespace

void mix_matrices(const Decoder& decoder, float* output) {
  const CloudParts parts = split_coarse_points(decoder);
  const Index width = decoder.weights.width, units = decoder.units;
  SharedSum sum(output, parts.batch, parts.parts, decoder.weights.neighbors.centers * units);
  parts.run([&](Index task, Range range) {
    float* result = sum.start(task);
    Reach reach(decoder, task / parts.parts);
    const Buffer<> products(kRowBlock * units);
    for (Index coarse = range.begin; coarse < range.end; ++coarse) {
      reach.find(coarse % parts.items);
      for (Index first = 0; first < reach.count; first += kRowBlock) {
        const Index count = std::min(kRowBlock, reach.count - first);
        const int32_t* centers = reach.centers + first;
        for (Index i = 0; i < count; ++i) prefetch_row(result + centers[i] * units, units);
        multiply(count, width, units, {reach.rows + first * reach.stride, reach.stride},
                 {decoder.matrices + coarse * width * units, units}, {products, units});
        for (Index i = 0; i < count; ++i) add_row(products + i * units, result + centers[i] * units, units);
      }
    }
  });
  sum.finish();
}

void mix_matrices_gradient(const Decoder& decoder, const float* output_gradient, float* matrices_gradient,
                           EdgeTargets weight_targets) {
  const CloudParts parts = split_coarse_points(decoder);
  const Neighbors& neighbors = decoder.weights.neighbors;
  const Index width = decoder.weights.width, units = decoder.units;
  SharedSum point_sum(weight_targets.point_term, parts.batch, parts.parts, neighbors.points * width);
  SharedSum center_sum(weight_targets.center_term, parts.batch, parts.parts, neighbors.centers * width);
  parts.run([&](Index task, Range range) {
    float *by_point = point_sum.start(task), *by_center = center_sum.start(task);
    const float* outer = output_gradient + task / parts.parts * neighbors.centers * units;
    Reach reach(decoder, task / parts.parts);
    const Index stride = reach.stride;
    const Buffer<> gathered(2 * kRowBlock * units), transposed(units * stride);
    for (Index coarse = range.begin; coarse < range.end; ++coarse) {
      reach.find(coarse % parts.items);
      float* matrix_gradient = matrices_gradient + coarse * width * units;
      if (reach.count == 0) std::fill_n(matrix_gradient, width * units, 0.f);
      transpose(width, units, decoder.matrices + coarse * width * units, units, transposed, stride);
      for (Index first = 0; first < reach.count; first += 2 * kRowBlock) {
        const Index count = std::min(2 * kRowBlock, reach.count - first);
        for (Index i = 0; i < count; ++i)
          copy_row(outer + reach.centers[first + i] * units, gathered + i * units, units);
        float* rows = reach.rows + first * stride;
        multiply(width, count, units, View{rows, stride}.transposed(), {gathered, units},
                 {matrix_gradient, units, first > 0 ? matrix_gradient : nullptr});
        multiply(count, units, stride, {gathered, units}, {transposed, stride}, {rows, stride});  // Their gradients.
      }
      const float* row_gradients = reach.rows;
      reach.for_edges([=](auto lanes, Index point, Index center, Index at, Floats weight, float share) {
        const Floats gradient = weight > 0 ? share * load(row_gradients + at) : Floats{};
        lanes.store(by_point + point, lanes.load(by_point + point) + gradient);
        lanes.store(by_center + center, lanes.load(by_center + center) + gradient);
      });
    }
  });
  point_sum.finish();
  center_sum.finish();
  finish_edge_gradients(decoder.weights, weight_targets);
}

}  // namespace pointasnl
