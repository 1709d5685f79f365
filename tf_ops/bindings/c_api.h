// The part of TensorFlow's stable C API that we use. Its functions are looked up when the library loads, so building
// needs no TensorFlow, and one build runs under any version.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pointasnl {

struct Status;
struct Tensor;
struct Context;
struct Builder;

enum class DataType : int { kFloat = 1, kDouble = 2, kInt32 = 3 };
enum class Code : int { kOk = 0, kInvalidArgument = 3, kResourceExhausted = 8, kInternal = 13 };

#define POINTASNL_C_API(X)                                                                                   \
  X(NewStatus, Status*())                                                                                    \
  X(DeleteStatus, void(Status*))                                                                             \
  X(SetStatus, void(Status*, Code, const char*))                                                             \
  X(GetCode, Code(const Status*))                                                                            \
  X(Message, const char*(const Status*))                                                                     \
  X(NewTensor, Tensor*(DataType, const int64_t*, int, void*, size_t, void (*)(void*, size_t, void*), void*)) \
  X(DeleteTensor, void(Tensor*))                                                                             \
  X(NumDims, int(const Tensor*))                                                                             \
  X(Dim, int64_t(const Tensor*, int))                                                                        \
  X(TensorData, void*(const Tensor*))                                                                        \
  X(NumInputs, int(Context*))                                                                                \
  X(GetInput, void(Context*, int, Tensor**, Status*))                                                        \
  X(SetOutput, void(Context*, int, const Tensor*, Status*))                                                  \
  X(AllocateOutput, Tensor*(Context*, int, DataType, const int64_t*, int, size_t, Status*))                  \
  X(OpKernelContext_Failure, void(Context*, Status*))                                                        \
  X(NewOpDefinitionBuilder, Builder*(const char*))                                                           \
  X(OpDefinitionBuilderAddAttr, void(Builder*, const char*))                                                 \
  X(OpDefinitionBuilderAddInput, void(Builder*, const char*))                                                \
  X(OpDefinitionBuilderAddOutput, void(Builder*, const char*))                                               \
  X(OpDefinitionBuilderSetShapeInferenceFunction, void(Builder*, void (*)(void*, Status*)))                  \
  X(ShapeInferenceContextSetUnknownShape, void(void*, Status*))                                              \
  X(RegisterOpDefinition, void(Builder*, Status*))                                                           \
  X(NewKernelBuilder,                                                                                        \
    Builder*(const char*, const char*, void* (*)(void*), void (*)(void*, Context*), void (*)(void*)))        \
  X(RegisterKernelBuilder, void(const char*, Builder*, Status*))

template <class Signature>
using Function = Signature*;

// Each member is the function of that name with TF_ in front.
struct CApi {
  CApi();
#define POINTASNL_DECLARE(name, ...) Function<__VA_ARGS__> name;
  POINTASNL_C_API(POINTASNL_DECLARE)
#undef POINTASNL_DECLARE
  bool complete = true;
};

const CApi& tf();

}  // namespace pointasnl
