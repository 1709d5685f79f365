// The library that TensorFlow is given. It loads the build of the ops, from its own folder, that suits the processor.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

// Fastest first.
std::vector<const char*> usable_instruction_sets() {
  std::vector<const char*> names;
#ifdef __x86_64__
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    names.push_back("avx512");
  }
  if (avx2) names.push_back("avx2");
#endif
  names.push_back("baseline");
  return names;
}

const char* load() {
  const auto usable = usable_instruction_sets();
  const char *chosen = usable.front(), *wanted = std::getenv("POINTASNL_INSTRUCTION_SET");
  for (const char* name : usable) {
    if (wanted && std::string(wanted) == name) chosen = name;
  }
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&load), &self);
  std::string path = self.dli_fname;
  path = path.substr(0, path.rfind('/') + 1) + "libpointasnl_ops_" + chosen + ".so";
  if (!dlopen(path.c_str(), RTLD_NOW)) std::fprintf(stderr, "pointasnl: %s\n", dlerror());
  return chosen;
}

const char* const instruction_set = load();

}  // namespace

extern "C" __attribute__((visibility("default"))) const char* pointasnl_instruction_set() { return instruction_set; }
