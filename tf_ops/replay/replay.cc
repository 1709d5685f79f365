// Runs recorded op calls on the op library without TensorFlow, whose C API it stands in for. That lets an emulator
// check a build for another processor.
//
//     replay libpointasnl_ops.so < calls > results
//
// A call is its op's name on a line, and a list of tensors. Its result is such a list. A list starts with its length,
// and a tensor is its type, its rank, its sizes and its data. All those numbers are int64.
#include <dlfcn.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "../bindings/c_api.h"

namespace pointasnl {

struct Status {
  Code code = Code::kOk;
  std::string message;
};

struct Tensor {
  DataType type;
  std::vector<int64_t> shape;
  std::shared_ptr<void> data;

  size_t bytes() const {
    return std::accumulate(shape.begin(), shape.end(), size_t(type == DataType::kDouble ? 8 : 4), std::multiplies<>());
  }
};

struct Context {
  std::vector<Tensor> inputs, outputs;
};

struct Builder {
  void (*compute)(void*, Context*);
};

namespace {

std::map<std::string, Builder> ops;

[[noreturn]] void fail(const std::string& message) {
  std::cerr << message << "\n";
  std::exit(1);
}

Tensor new_tensor(DataType type, std::vector<int64_t> shape) {
  Tensor tensor{type, std::move(shape), nullptr};
  tensor.data = {std::malloc(tensor.bytes() + 1), std::free};
  return tensor;
}

int64_t read_number() {
  int64_t number;
  if (!std::cin.read(reinterpret_cast<char*>(&number), sizeof number)) fail("The calls are cut off.");
  return number;
}

Tensor read_tensor() {
  const auto type = DataType(read_number());
  std::vector<int64_t> shape(read_number());
  for (int64_t& size : shape) size = read_number();
  const Tensor tensor = new_tensor(type, shape);
  std::cin.read(static_cast<char*>(tensor.data.get()), tensor.bytes());
  return tensor;
}

void write_number(int64_t number) { std::cout.write(reinterpret_cast<const char*>(&number), sizeof number); }

void write_tensor(const Tensor& tensor) {
  write_number(int64_t(tensor.type));
  write_number(tensor.shape.size());
  for (int64_t size : tensor.shape) write_number(size);
  std::cout.write(static_cast<const char*>(tensor.data.get()), tensor.bytes());
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Status* TF_NewStatus() { return new Status; }
void TF_DeleteStatus(Status* status) { delete status; }
void TF_SetStatus(Status* status, Code code, const char* message) { *status = {code, message}; }
Code TF_GetCode(const Status* status) { return status->code; }
const char* TF_Message(const Status* status) { return status->message.c_str(); }

Tensor* TF_NewTensor(DataType type, const int64_t* shape, int rank, void* data, size_t bytes,
                     void (*release)(void*, size_t, void*), void* argument) {
  return new Tensor{type, {shape, shape + rank}, {data, [=](void* block) { release(block, bytes, argument); }}};
}
void TF_DeleteTensor(Tensor* tensor) { delete tensor; }
int TF_NumDims(const Tensor* tensor) { return tensor->shape.size(); }
int64_t TF_Dim(const Tensor* tensor, int axis) { return tensor->shape[axis]; }
void* TF_TensorData(const Tensor* tensor) { return tensor->data.get(); }

int TF_NumInputs(Context* context) { return context->inputs.size(); }
void TF_GetInput(Context* context, int i, Tensor** tensor, Status*) { *tensor = new Tensor(context->inputs.at(i)); }
void TF_SetOutput(Context* context, int, const Tensor* tensor, Status*) { context->outputs.push_back(*tensor); }
Tensor* TF_AllocateOutput(Context* context, int, DataType type, const int64_t* shape, int rank, size_t, Status*) {
  return new Tensor(context->outputs.emplace_back(new_tensor(type, {shape, shape + rank})));
}
void TF_OpKernelContext_Failure(Context*, Status* status) { fail(status->message); }

// An op's definition is of no use here.
Builder* TF_NewOpDefinitionBuilder(const char*) { return nullptr; }
void TF_OpDefinitionBuilderAddAttr(Builder*, const char*) {}
void TF_OpDefinitionBuilderAddInput(Builder*, const char*) {}
void TF_OpDefinitionBuilderAddOutput(Builder*, const char*) {}
void TF_OpDefinitionBuilderSetShapeInferenceFunction(Builder*, void (*)(void*, Status*)) {}
void TF_ShapeInferenceContextSetUnknownShape(void*, Status*) {}
void TF_RegisterOpDefinition(Builder*, Status*) {}

Builder* TF_NewKernelBuilder(const char* name, const char*, void* (*)(void*), void (*compute)(void*, Context*),
                             void (*)(void*)) {
  return &(ops[name] = {compute});
}
void TF_RegisterKernelBuilder(const char*, Builder*, Status*) {}
}
#pragma GCC visibility pop

}  // namespace pointasnl

int main(int count, char** arguments) {
  using namespace pointasnl;
  if (count != 2) fail("Usage: replay LIBRARY < calls > results");
  if (!dlopen(arguments[1], RTLD_NOW)) fail(dlerror());
  for (std::string name; std::getline(std::cin, name);) {
    if (!ops.count(name)) fail("The library has no op " + name);
    Context context;
    for (int64_t i = read_number(); i > 0; --i) context.inputs.push_back(read_tensor());
    ops[name].compute(nullptr, &context);
    write_number(context.outputs.size());
    for (const Tensor& tensor : context.outputs) write_tensor(tensor);
  }
}
