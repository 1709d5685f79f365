#include "call.h"

#include <cstdio>
#include <cstring>
#include <new>
#include <sstream>

#include "../kernels/matrix.h"
#include "../kernels/memory.h"
#include "../kernels/threads.h"

namespace pointasnl {
namespace {

std::string describe(const Pattern& pattern) {
  std::string text;
  for (const Extent& extent : pattern) {
    const Index size = extent.dim ? extent.dim->size : extent.size;
    text += (text.empty() ? "" : ", ") + (size < 0 ? extent.dim->name : std::to_string(size));
  }
  return "(" + text + ")";
}

void add_specs(Builder* builder, const char* specs, void (*add)(Builder*, const char*)) {
  std::istringstream list(specs);
  for (std::string spec; std::getline(list >> std::ws, spec, ',');) add(builder, spec.c_str());
}

}  // namespace

Call::~Call() {
  for (Tensor* tensor : tensors_) tf().DeleteTensor(tensor);
  tf().DeleteStatus(status_);
}

void Call::run(void (*body)(Call&), bool in_bfloat16) {
  allows_bfloat16 = in_bfloat16;
  try {
    return body(*this);
  } catch (const std::invalid_argument& error) {
    tf().SetStatus(status_, Code::kInvalidArgument, error.what());
  } catch (const std::bad_alloc&) {
    tf().SetStatus(status_, Code::kResourceExhausted, "not enough memory for inputs of this size");
  } catch (const std::exception& error) {
    tf().SetStatus(status_, Code::kInternal, error.what());
  }
  tf().OpKernelContext_Failure(context_, status_);
}

void Call::check_status() const {
  if (tf().GetCode(status_) != Code::kOk) throw std::runtime_error(tf().Message(status_));
}

const Shape& Call::next_shape() {
  if (!next_) {
    tf().GetInput(context_, inputs_taken_++, &next_, status_);
    check_status();
    tensors_.push_back(next_);
    next_shape_.resize(tf().NumDims(next_));
    for (size_t axis = 0; axis < next_shape_.size(); ++axis) next_shape_[axis] = tf().Dim(next_, axis);
  }
  return next_shape_;
}

const void* Call::take(const char* name, const Pattern& pattern) {
  const Shape& shape = next_shape();
  bool fits = shape.size() == pattern.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const Extent& extent = pattern[axis];
    const Index wanted = extent.dim ? extent.dim->size : extent.size;
    fits = wanted < 0 || wanted == shape[axis];
    if (shape[axis] > INT32_MAX) refuse(std::string(name) + " has an axis longer than 2^31 - 1");
  }
  if (!fits) {
    refuse(std::string(name) + " must have shape " + describe(pattern) + ", not " +
           describe(Pattern(shape.begin(), shape.end())));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (pattern[axis].dim) pattern[axis].dim->size = shape[axis];
  }
  return tf().TensorData(std::exchange(next_, nullptr));
}

const float* Call::optional(const char* name, const Pattern& pattern) {
  if (next_shape() != Shape{0}) return input(name, pattern);
  next_ = nullptr;
  return nullptr;
}

Index Call::count(const char* name) {
  const Index value = scalar<int32_t>(name);
  if (value < 0) refuse(std::string(name) + " must not be negative, and is " + std::to_string(value));
  return value;
}

void* Call::allocate_output(DataType type, size_t item_size, const Shape& shape) {
  size_t bytes = item_size;
  for (Index size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes >> 48) throw std::bad_alloc();
  }
  const int index = outputs_made_++;
  Tensor* tensor;
  if (bytes < kLargeBlock) {
    tensor = tf().AllocateOutput(context_, index, type, shape.data(), shape.size(), bytes, status_);
  } else {
    const auto free = [](void* block, size_t bytes, void*) { release(block, bytes); };
    tensor = tf().NewTensor(type, shape.data(), shape.size(), allocate(bytes), bytes, free, nullptr);
    tf().SetOutput(context_, index, tensor, status_);
  }
  if (tensor) tensors_.push_back(tensor);
  check_status();
  return tf().TensorData(tensor);
}

bool register_op(const char* name, const char* inputs, const char* outputs, void (*compute)(void*, Context*)) {
  if (!tf().complete) return false;
  Builder* op = tf().NewOpDefinitionBuilder(name);
  if (std::strstr(inputs, "N *")) tf().OpDefinitionBuilderAddAttr(op, "N: int >= 1");
  add_specs(op, inputs, tf().OpDefinitionBuilderAddInput);
  add_specs(op, outputs, tf().OpDefinitionBuilderAddOutput);
  tf().OpDefinitionBuilderSetShapeInferenceFunction(op,
                                                    tf().ShapeInferenceContextSetUnknownShape);  // Python sets them.
  Status* status = tf().NewStatus();
  tf().RegisterOpDefinition(op, status);
  if (tf().GetCode(status) == Code::kOk) {
    tf().RegisterKernelBuilder(name, tf().NewKernelBuilder(name, "CPU", nullptr, compute, nullptr), status);
  }
  const bool registered = tf().GetCode(status) == Code::kOk;
  if (!registered) std::fprintf(stderr, "pointasnl: %s: %s\n", name, tf().Message(status));
  tf().DeleteStatus(status);
  return registered;
}

}  // namespace pointasnl

extern "C" __attribute__((visibility("default"))) bool pointasnl_has_bfloat16() { return pointasnl::has_bfloat16(); }

extern "C" __attribute__((visibility("default"))) void pointasnl_set_thread_count(int count) {
  pointasnl::set_thread_count(count);
}
