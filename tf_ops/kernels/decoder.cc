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

  struct List {
    const Entry *first, *last;
    const Entry* begin() const { return first; }
    const Entry* end() const { return last; }
    Index size() const { return last - first; }
  };
  List of(Index point) const { return {entries_ + starts_[point], entries_ + starts_[point + 1]}; }

 private:
  Buffer<Index> starts_;
  Buffer<Entry> entries_;
};

// The centers that a coarse point reaches, each with its row of mixed weights.
class Reach {
 public:
  // An edge whose neighbour interpolates from the coarse point.
  struct Link {
    int32_t point, center, slot;
    float share;
  };

  Reach(const Decoder& decoder, Index cloud)
      : stride(decoder.weights.stride()),
        centers(decoder.weights.neighbors.centers + 1),
        rows(decoder.weights.neighbors.centers * stride),
        decoder_(decoder),
        cloud_(cloud),
        fine_points_(decoder.sources, cloud,
                     [shares = decoder.shares + cloud * decoder.sources.centers * decoder.sources.count](
                         Index fine, Index i) { return Share{int32_t(fine), shares[i]}; }),
        users_(decoder.weights.neighbors, cloud, [](Index center, Index) { return int32_t(center); }),
        slots_(decoder.weights.neighbors.centers) {
    std::fill_n(&slots_[0], decoder.weights.neighbors.centers, -1);
  }

  // The cloud's coarse points in an order that keeps near ones together, so that their centers stay in cache.
  std::vector<int32_t> tour() const {
    const Neighbors& sources = decoder_.sources;
    std::vector<int32_t> order, stack;
    std::vector<char> seen(sources.points);
    for (Index start = 0; start < sources.points; ++start) {
      if (!std::exchange(seen[start], true)) stack.push_back(start);
      while (!stack.empty()) {
        order.push_back(stack.back());
        stack.pop_back();
        for (const Share& share : fine_points_.of(order.back())) {
          for (Index k = 0; k < sources.count; ++k) {
            const int32_t other = sources.of(cloud_ * sources.centers + share.point)[k];
            if (!std::exchange(seen[other], true)) stack.push_back(other);
          }
        }
      }
    }
    return order;
  }

  // Starts to fetch what find() will read.
  void prefetch(Index coarse) const {
    const Edges& edges = decoder_.weights;
    for (const Share& share : fine_points_.of(coarse)) {
      prefetch_row(edges.point_term + (cloud_ * edges.neighbors.points + share.point) * edges.width, edges.width);
      prefetch_row(users_.of(share.point).begin(), 32);
    }
  }

  void find(Index coarse) {
    for (Index slot = 0; slot < count; ++slot) slots_[centers[slot]] = -1;
    num_links_ = 0;
    for (const Share& share : fine_points_.of(coarse)) num_links_ += users_.of(share.point).size();
    if (num_links_ > Index(links_.size())) links_.resize(num_links_);

    int32_t found = 0, *slots = slots_, *list = centers;
    Link* link = links_.data();
    for (const Share share : fine_points_.of(coarse)) {
      for (const int32_t center : users_.of(share.point)) {
        const int32_t old = slots[center], fresh = old < 0, slot = old + (-fresh & (found + 1));
        list[found] = center;
        slots[center] = slot;
        found += fresh;
        *link++ = {share.point, center, slot, share.fraction};
      }
    }
    count = found;

    const Edges& edges = decoder_.weights;
    for (Index slot = 0; slot < found; ++slot)
      prefetch_row(edges.center_term + (cloud_ * edges.neighbors.centers + list[slot]) * edges.width, edges.width);
    float* mixed = rows;
    std::fill_n(mixed, count * stride, 0.f);
    for_links([mixed, stride = stride](auto, Index c, const Link& link, Floats weight) {
      float* row = mixed + link.slot * stride + c;
      store(row, load(row) + link.share * max(Floats{}, weight));
    });
  }

  // Calls body(lanes, column, link, its weights before the ReLU) for each vector of each link.
  template <class Body>
  ALWAYS_INLINE void for_links(Body body) const {
    const Edges& edges = decoder_.weights;
    const Index width = edges.width;
    for_vectors(width, [&](Index c, auto lanes) {
      const float* point_term = edges.point_term + cloud_ * edges.neighbors.points * width + c;
      const float* center_term = edges.center_term + cloud_ * edges.neighbors.centers * width + c;
      const Floats scale = lanes.load(edges.affine + c), shift = lanes.load(edges.affine + width + c);
      for (const Link *next = links_.data(), *end = next + num_links_; next != end; ++next) {
        const Link link = *next;
        const Floats difference =
            lanes.load(point_term + link.point * width) - lanes.load(center_term + link.center * width);
        body(lanes, c, link, difference * scale + shift);
      }
    });
  }

  const Index stride;
  const Buffer<int32_t> centers;
  const Buffer<> rows;
  Index count = 0;

 private:
  struct Share {
    int32_t point;
    float fraction;
  };

  const Decoder& decoder_;
  const Index cloud_;
  const Inverse<Share> fine_points_;
  const Inverse<int32_t> users_;
  const Buffer<int32_t> slots_;
  std::vector<Link> links_;
  Index num_links_ = 0;
};

// Calls body(a coarse point, the next one) for a task's part of the tour, numbered across the batch.
template <class Body>
void follow_tour(Reach& reach, const CloudParts& parts, Index task, Range range, Body body) {
  const std::vector<int32_t> tour = reach.tour();
  const Index first = task / parts.parts * parts.items;
  for (Index i = range.begin; i < range.end; ++i) {
    const Index coarse = tour[i - first], next = tour[std::min(i + 1, range.end - 1) - first];
    reach.find(coarse);
    reach.prefetch(next);
    body(first + coarse, first + next);
  }
}

CloudParts split_coarse_points(const Decoder& decoder) {
  const Neighbors& sources = decoder.sources;
  const Index reach = 8 * sources.centers / std::max<Index>(sources.points, 1) + 1;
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
    PackedMatrix packed(width, units);
    Lookahead ahead;
    follow_tour(reach, parts, task, range, [&](Index coarse, Index next) {
      Panels matrix{decoder.matrices + coarse * width * units, units};
      if (rounds_factors(reach.count, width, units)) matrix = packed.pack(width, units, {matrix.data, units});
      for (Index first = 0; first < reach.count; first += kRowBlock) {
        const Index count = std::min(kRowBlock, reach.count - first);
        const int32_t* centers = reach.centers + first;
        const Range share = piece(width * units, divide_up(reach.count, kRowBlock), first / kRowBlock);
        ahead.add(result, centers, count, units);
        ahead.add(decoder.matrices + next * width * units + share.begin, share.size());
        multiply(count, width, units, {reach.rows + first * reach.stride, reach.stride}, matrix, {products, units},
                 &ahead);
        for (Index i = 0; i < count; ++i) add_row(products + i * units, result + centers[i] * units, units);
      }
    });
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
    const Buffer<> gathered(2 * kRowBlock * units);
    PackedMatrix packed(units, width);
    Lookahead ahead;
    follow_tour(reach, parts, task, range, [&](Index coarse, Index next) {
      float* matrix_gradient = matrices_gradient + coarse * width * units;
      if (reach.count == 0) std::fill_n(matrix_gradient, width * units, 0.f);
      const Panels transposed =
          packed.pack(units, width, View{decoder.matrices + coarse * width * units, units}.transposed(), reach.count);
      for (Index first = 0; first < reach.count; first += 2 * kRowBlock) {
        const Index count = std::min(2 * kRowBlock, reach.count - first);
        for (Index i = 0; i < count; ++i)
          copy_row(outer + reach.centers[first + i] * units, gathered + i * units, units);
        float* rows = reach.rows + first * stride;
        if (first == 0) ahead.add(matrices_gradient + next * width * units, width * units);
        multiply(width, count, units, View{rows, stride}.transposed(), {gathered, units},
                 {matrix_gradient, units, first > 0 ? matrix_gradient : nullptr}, &ahead);
        if (first == 0) ahead.add(decoder.matrices + next * width * units, width * units);
        multiply(count, units, stride, {gathered, units}, transposed, {rows, stride},
                 &ahead);  // Their gradients.
      }
      const float* row_gradients = reach.rows;
      reach.for_links([=](auto lanes, Index c, const Reach::Link& link, Floats weight) {
        const Floats gradient = weight > 0 ? link.share * load(row_gradients + link.slot * stride + c) : Floats{};
        const Index point = link.point * width + c, center = link.center * width + c;
        lanes.store(by_point + point, lanes.load(by_point + point) + gradient);
        lanes.store(by_center + center, lanes.load(by_center + center) + gradient);
      });
    });
  });
  point_sum.finish();
  center_sum.finish();
  finish_edge_gradients(decoder.weights, weight_targets);
}

}  // namespace pointasnl
