#include "c_api.h"

#include <dlfcn.h>

#include <cstdio>

namespace pointasnl {

CApi::CApi() {
  // Python loads TensorFlow's libraries privately. A program that links TensorFlow exports it to everyone.
#ifdef __APPLE__
  void* library = dlopen("@rpath/libtensorflow_framework.2.dylib", RTLD_NOW | RTLD_NOLOAD);
#else
  void* library = dlopen("libtensorflow_framework.so.2", RTLD_NOW | RTLD_NOLOAD);
#endif
  const auto find = [&](const char* name) {
    void* function = dlsym(library ? library : RTLD_DEFAULT, name);
    // With no TensorFlow at all, the library has only been loaded to ask what it can do.
    if (!function && complete && library) std::fprintf(stderr, "pointasnl: this TensorFlow lacks %s\n", name);
    complete &= function != nullptr;
    return function;
  };
#define POINTASNL_FIND(name, ...) name = reinterpret_cast<decltype(name)>(find("TF_" #name));
  POINTASNL_C_API(POINTASNL_FIND)
}

const CApi& tf() {
  static const CApi api;
  return api;
}

}  // namespace pointasnl
