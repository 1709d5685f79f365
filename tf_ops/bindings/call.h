// One execution of an op: its inputs, checked and in order, and its outputs, in order.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "../kernels/index.h"
#include "c_api.h"

namespace pointasnl {

using Shape = std::vector<Index>;

// A size that the first input to use it sets, and that later ones must match.
struct Dim {
  explicit Dim(const char* name) : name(name) {}
  operator Index() const { return size; }
  const char* name;
  Index size = -1;
};

// A Dim, or a fixed size.
struct Extent {
  Extent(Dim& dim) : dim(&dim) {}
  Extent(Index size) : size(size) {}
  Dim* dim = nullptr;
  Index size = -1;
};
using Pattern = std::vector<Extent>;

[[noreturn]] inline void refuse(const std::string& message) { throw std::invalid_argument(message); }

class Call {
 public:
  explicit Call(Context* context) : context_(context), status_(tf().NewStatus()) {}
  Call(const Call&) = delete;
  ~Call();

  void run(void (*body)(Call&), bool in_bfloat16 = false);

  int num_inputs() const { return tf().NumInputs(context_); }
  const Shape& next_shape();

  template <class T = float>
  const T* input(const char* name, const Pattern& pattern) {
    return static_cast<const T*>(take(name, pattern));
  }

  // An input of shape (0) stands for none.
  const float* optional(const char* name, const Pattern& pattern);

  template <class T = float>
  T scalar(const char* name) {
    return *input<T>(name, {});
  }

  Index count(const char* name);  // A scalar int32 that is not negative.

  template <class T = float>
  T* output(const Shape& shape) {
    constexpr DataType type = std::is_same_v<T, float>    ? DataType::kFloat
                              : std::is_same_v<T, double> ? DataType::kDouble
                                                          : DataType::kInt32;
    return static_cast<T*>(allocate_output(type, sizeof(T), shape));
  }

 private:
  const void* take(const char* name, const Pattern& pattern);
  void* allocate_output(DataType type, size_t item_size, const Shape& shape);
  void check_status() const;

  Context* context_;
  Status* status_;
  std::vector<Tensor*> tensors_;
  Tensor* next_ = nullptr;
  Shape next_shape_;
  int inputs_taken_ = 0, outputs_made_ = 0;
};

// Registers an op and its CPU kernel. Inputs and outputs are specs such as "points: float", separated by commas.
// A list is written "N * float".
bool register_op(const char* name, const char* inputs, const char* outputs, void (*compute)(void*, Context*));

#define POINTASNL_OP(name, inputs, outputs)                                                                            \
  void run_##name(Call& call);                                                                                         \
  [[maybe_unused]] const bool registered_##name =                                                                      \
      register_op("Pointasnl" #name, inputs, outputs, [](void*, Context* context) { Call(context).run(run_##name); }); \
  void run_##name(Call& call)

// An op that multiplies matrices has a twin, whose name ends in Bfloat16 and which may round their factors.
#define POINTASNL_PRODUCT_OP(name, inputs, outputs)                                      \
  void run_##name(Call& call);                                                           \
  [[maybe_unused]] const bool registered_twin_of_##name =                                \
      register_op("Pointasnl" #name "Bfloat16", inputs, outputs,                         \
                  [](void*, Context* context) { Call(context).run(run_##name, true); }); \
  POINTASNL_OP(name, inputs, outputs)

}  // namespace pointasnl
