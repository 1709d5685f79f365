#include "../kernels/attention.h"
#include "arguments.h"

namespace pointasnl {
namespace {

Attention read_attention(Call& call) {
  Dim batch("batch"), num_queries("queries"), num_keys("keys"), key_width("channels"), width("memory channels");
  const float* queries = call.input("queries", {batch, num_queries, key_width});
  const float* memory = call.input("memory", {batch, num_keys, width});
  const Index value_width = call.count("value_width");
  if (std::max<Index>(key_width, value_width) > width) refuse("memory must be as wide as the queries and the values");
  if (num_keys == 0 && batch * num_queries > 0) refuse("memory must hold at least one row a cloud");
  return {queries, memory, batch, num_queries, num_keys, key_width, value_width, width, call.scalar("scale")};
}

#define ATTENTION "queries: float, memory: float, value_width: int32, scale: float"

POINTASNL_PRODUCT_OP(Attention, ATTENTION, "output: float, log_totals: float") {
  const Attention task = read_attention(call);
  float* output = call.output({task.batch, task.num_queries, task.value_width});
  attention(task, output, call.output({task.batch, task.num_queries}));
}

POINTASNL_PRODUCT_OP(AttentionGrad, ATTENTION ", output: float, log_totals: float, gradient: float",
                     "query_gradient: float, memory_gradient: float") {
  const Attention task = read_attention(call);
  const float* output = call.input("output", {task.batch, task.num_queries, task.value_width});
  const float* log_totals = call.input("log_totals", {task.batch, task.num_queries});
  const float* gradient = call.input("gradient", {task.batch, task.num_queries, task.value_width});
  float* query_gradient = call.output({task.batch, task.num_queries, task.key_width});
  attention_gradient(task, output, log_totals, gradient, query_gradient,
                     call.output({task.batch, task.num_keys, task.memory_width}));
}

struct Groups : Grouping {
  explicit Groups(Call& call)
      : queries(read_edges(call, *this, width, false)),
        memory(read_edges(call, *this, memory_width, false)),
        scale(call.scalar("scale")) {
    if (memory_width != 2 * width) refuse("memory must be twice as wide as the queries");
  }
  Dim width{"channels"}, memory_width{"2 * channels"};
  Edges queries, memory;
  float scale;
};

#define GROUPS EDGES("queries") ", " EDGES("memory") ", scale: float"

POINTASNL_OP(GroupAttention, GROUPS, "output: float") {
  Groups in(call);
  group_attention(in.queries, in.memory, in.scale, call.output({in.batch, in.centers, in.count, in.width}));
}

POINTASNL_OP(GroupAttentionGrad, GROUPS ", gradient: float", EDGE_GRADIENTS("queries") ", " EDGE_GRADIENTS("memory")) {
  Groups in(call);
  const float* gradient = call.input("gradient", {in.batch, in.centers, in.count, in.width});
  const EdgeTargets query_targets = make_edge_targets(call, in.queries);
  group_attention_gradient(in.queries, in.memory, in.scale, gradient, query_targets,
                           make_edge_targets(call, in.memory));
}

struct Pool : Grouping {
  explicit Pool(Call& call)
      : values(call.input("values", {batch, points, width})), logits(read_edges(call, *this, logit_width, false)) {
    if (width != logit_width + 2) refuse("values must have two channels more than the logits");
  }
  Dim width{"channels"}, logit_width{"channels - 2"};
  const float* values;
  Edges logits;
};

#define POOL "values: float, " EDGES("logits")

POINTASNL_OP(SoftmaxPool, POOL, "output: float") {
  Pool in(call);
  softmax_pool(in.logits, in.values, call.output({in.batch, in.centers, in.width}));
}

POINTASNL_OP(SoftmaxPoolGrad, POOL ", gradient: float", "values_gradient: float, " EDGE_GRADIENTS("logits")) {
  Pool in(call);
  const float* gradient = call.input("gradient", {in.batch, in.centers, in.width});
  float* values_gradient = call.output({in.batch, in.points, in.width});
  softmax_pool_gradient(in.logits, in.values, gradient, make_edge_targets(call, in.logits), values_gradient);
}

}  // namespace
}  // namespace pointasnl
