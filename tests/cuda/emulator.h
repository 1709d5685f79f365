// Enough of CUDA to run the kernels' own source on a CPU: a block's threads are coroutines that take turns at barriers.
// It checks the kernels' logic. It cannot show races, speed, or anything about a real device.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

using std::max;
struct float3 {
  float x, y, z;
};
inline struct Position { unsigned x; } threadIdx, blockIdx;

namespace emulator {

struct Barrier {
  int waiting = 0, generation = 0;
};

inline ucontext_t scheduler, contexts[1024];
inline Barrier block_barrier, warp_barriers[32];
inline unsigned long long slots[1024];
inline int block_size, running;
inline bool finished[1024];
inline std::function<void()> body;

inline void wait_at(Barrier& barrier, int size) {
  const int generation = barrier.generation;
  if (++barrier.waiting == size) barrier = {0, generation + 1};
  while (barrier.generation == generation) swapcontext(&contexts[threadIdx.x], &scheduler);
}

inline void run_block(int threads) {
  static char stacks[1024][1 << 15];
  running = block_size = threads;
  for (int i = 0; i < threads; ++i) {
    getcontext(&contexts[i]);
    contexts[i].uc_stack.ss_sp = stacks[i], contexts[i].uc_stack.ss_size = sizeof stacks[i];
    contexts[i].uc_link = &scheduler;
    finished[i] = false;
    makecontext(&contexts[i], [] { body(), finished[threadIdx.x] = true, --running; }, 0);
  }
  while (running > 0) {
    for (int i = 0; i < threads; ++i) {
      threadIdx.x = i;
      if (!finished[i]) swapcontext(&scheduler, &contexts[i]);
    }
  }
}

// Every lane gives a value, and reads all of them.
template <class Read>
auto exchange(unsigned long long value, Read read) {
  slots[threadIdx.x] = value;
  wait_at(warp_barriers[threadIdx.x / 32], 32);
  const auto result = read(slots + threadIdx.x / 32 * 32, threadIdx.x % 32);
  wait_at(warp_barriers[threadIdx.x / 32], 32);
  return result;
}

}  // namespace emulator

inline void __syncthreads() { emulator::wait_at(emulator::block_barrier, emulator::block_size); }
inline void __syncwarp() { emulator::wait_at(emulator::warp_barriers[threadIdx.x / 32], 32); }
inline auto __shfl_sync(unsigned, unsigned long long value, int source) {
  return emulator::exchange(value, [=](auto* all, int) { return all[source]; });
}
inline auto __shfl_up_sync(unsigned, unsigned long long value, int by) {
  return emulator::exchange(value, [=](auto* all, int lane) { return all[lane < by ? lane : lane - by]; });
}
inline auto __shfl_xor_sync(unsigned, unsigned long long value, int mask) {
  return emulator::exchange(value, [=](auto* all, int lane) { return all[lane ^ mask]; });
}
inline unsigned __reduce_max_sync(unsigned, unsigned value) {
  return emulator::exchange(value, [](auto* all, int) { return *std::max_element(all, all + 32); });
}
inline unsigned __ballot_sync(unsigned, bool vote) {
  return emulator::exchange(vote, [](auto* all, int) {
    unsigned bits = 0;
    for (int lane = 0; lane < 32; ++lane) bits |= unsigned(all[lane]) << lane;
    return bits;
  });
}
inline void atomicMin(unsigned long long* target, unsigned long long value) { *target = std::min(*target, value); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
#define __ffs __builtin_ffs
#define __popc __builtin_popcount
#define __float_as_uint(value) __builtin_bit_cast(unsigned, value)
#define __uint_as_float(value) __builtin_bit_cast(float, unsigned(value))

enum cudaError_t { cudaSuccess };
enum { cudaMemcpyDeviceToHost, cudaMemcpyHostToDevice };
template <class T>
cudaError_t cudaMalloc(T** pointer, size_t bytes) {
  return *pointer = static_cast<T*>(std::malloc(bytes)), cudaSuccess;
}
inline void cudaFree(void* pointer) { std::free(pointer); }
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, int) {
  return std::memcpy(to, from, bytes), cudaSuccess;
}
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return nullptr; }

namespace pointasnl::cuda {

template <class... Arguments>
const char* launch(void (*kernel)(Arguments...), void*, int64_t blocks, int threads, Arguments... arguments) {
  emulator::body = [&] { kernel(arguments...); };
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) emulator::run_block(threads);
  return nullptr;
}

}  // namespace pointasnl::cuda
