#include "attention.h"

#include "attention_tile.h"

namespace pointasnl {
namespace {

constexpr Index kTile = AttentionTile::kMostQueries;

Index cycles_per_tile(const Attention& task) { return task.num_keys * 2 * (task.key_width + task.value_width + 16); }

// Calls body(tile's first query, its inputs) for tiles numbered across the whole batch.
template <class Body>
void for_tiles(const Attention& task, Range range, Body body) {
  const Index tiles = divide_up(task.num_queries, kTile), stride = task.memory_width;
  for (Index i = range.begin; i < range.end; ++i) {
    const Index cloud = i / tiles, first = i % tiles * kTile, query = cloud * task.num_queries + first;
    const float* memory = task.memory + cloud * task.num_keys * stride;
    body(query, AttentionTile::Inputs{{task.queries + query * task.key_width, task.key_width},
                                      {memory, stride},
                                      {memory + stride - task.value_width, stride},
                                      std::min(kTile, task.num_queries - first),
                                      task.num_keys});
  }
}

// One center's neighbours, as queries, keys and values.
struct Group {
  Group(const Edges& queries, const Edges& memory)
      : query_edges(queries),
        memory_edges(memory),
        count(queries.neighbors.count),
        queries(count * queries.stride()),
        memory(count * memory.stride()) {}

  // Calls body(tile's first query, its inputs).
  template <class Body>
  void for_tiles(Index center, Body body) {
    query_edges.fill(center, queries);
    memory_edges.fill(center, memory);
    const Index query_stride = query_edges.stride(), stride = memory_edges.stride();
    for (Index first = 0; first < count; first += kTile) {
      body(first, AttentionTile::Inputs{{queries + first * query_stride, query_stride},
                                        {memory, stride},
                                        {memory + query_edges.width, stride},
                                        std::min(kTile, count - first),
                                        count});
    }
  }

  const Edges &query_edges, &memory_edges;
  Index count;
  Buffer<> queries, memory;
};

Index cycles_per_group(const Edges& queries) { return 300 + 2 * queries.neighbors.count * queries.width; }

}  // namespace

void attention(const Attention& task, float* output, float* log_totals) {
  parallel_ranges(task.batch * divide_up(task.num_queries, kTile), cycles_per_tile(task), [&](Range range) {
    AttentionTile tile(task.key_width, task.value_width, task.scale);
    for_tiles(task, range, [&](Index query, const AttentionTile::Inputs& inputs) {
      tile.forward(inputs, {output + query * task.value_width, task.value_width}, log_totals + query);
    });
  });
}

void attention_gradient(const Attention& task, const float* output, const float* log_totals,
                        const float* output_gradient, float* query_gradient, float* memory_gradient) {
  const CloudParts parts(task.batch, divide_up(task.num_queries, kTile), 3 * cycles_per_tile(task));
  const Index stride = task.memory_width, width = task.value_width;
  SharedSum memory_sum(memory_gradient, task.batch, parts.parts, task.num_keys * stride);
  parts.run([&](Index part, Range range) {
    AttentionTile tile(task.key_width, width, task.scale);
    float* share = memory_sum.start(part);
    for_tiles(task, range, [&](Index query, const AttentionTile::Inputs& inputs) {
      tile.backward(inputs, {output + query * width, width}, log_totals + query,
                    {output_gradient + query * width, width},
                    {{query_gradient + query * task.key_width, task.key_width},
                     {share, stride},
                     {share + stride - width, stride}});
    });
  });
  memory_sum.finish();
}

void group_attention(const Edges& queries, const Edges& memory, float scale, float* output) {
  const Index width = queries.width;
  parallel_ranges(queries.neighbors.all_centers(), cycles_per_group(queries), [&](Range range) {
    AttentionTile tile(width, width, scale);
    Group group(queries, memory);
    for (Index center = range.begin; center < range.end; ++center) {
      group.for_tiles(center, [&](Index first, const AttentionTile::Inputs& inputs) {
        tile.forward(inputs, {output + (center * group.count + first) * width, width}, nullptr);
      });
    }
  });
}

void group_attention_gradient(const Edges& queries, const Edges& memory, float scale, const float* output_gradient,
                              EdgeTargets query_targets, EdgeTargets memory_targets) {
  const CloudParts parts(queries.neighbors.batch, queries.neighbors.centers, 3 * cycles_per_group(queries));
  const Index width = queries.width, query_stride = queries.stride(), stride = memory.stride();
  EdgeGradients query_gradients(queries, parts, query_targets), memory_gradients(memory, parts, memory_targets);
  parts.run([&](Index task, Range range) {
    auto query_collector = query_gradients.start(task), memory_collector = memory_gradients.start(task);
    AttentionTile tile(width, width, scale);
    Group group(queries, memory);
    const Buffer<> output(kTile * query_stride), log_totals(kTile);
    const Buffer<> by_query(group.count * query_stride), by_key(group.count * stride);
    for (Index center = range.begin; center < range.end; ++center) {
      std::fill_n(&by_key[0], group.count * stride, 0.f);
      group.for_tiles(center, [&](Index first, const AttentionTile::Inputs& inputs) {
        tile.forward(inputs, {output, query_stride}, log_totals);
        tile.backward(inputs, {output, query_stride}, log_totals,
                      {output_gradient + (center * group.count + first) * width, width},
                      {{by_query + first * query_stride, query_stride}, {by_key, stride}, {by_key + width, stride}});
      });
      query_collector.add({center, center + 1}, group.queries, by_query, query_stride);
      memory_collector.add({center, center + 1}, group.memory, by_key, stride);
    }
  });
  query_gradients.finish();
  memory_gradients.finish();
}

}  // namespace pointasnl
