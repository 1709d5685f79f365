// Vectors as wide as the instruction set that this copy of the kernels is built for.
#pragma once

#include <cstring>
#include <utility>

#include "index.h"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 256")

namespace pointasnl {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#define X86(name) _mm256_##name
#else
constexpr int kLanes = 4;
#if defined(__SSE2__)
#define X86(name) _mm_##name
#endif
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
typedef double Doubles __attribute__((vector_size(4 * kLanes)));  // Half as many lanes.

template <class Vector = Floats, class T>
ALWAYS_INLINE Vector load(const T* source) {
  Vector value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

ALWAYS_INLINE void store(float* target, Floats value) {
  // Unlike memcpy, a typed store tells the compiler that it cannot change pointers and sizes.
  typedef float Unaligned __attribute__((vector_size(4 * kLanes), aligned(4)));
  *reinterpret_cast<Unaligned*>(target) = value;
}

ALWAYS_INLINE Floats splat(float value) { return value - Floats{}; }

template <int... lane>
constexpr Ints lane_numbers(std::integer_sequence<int, lane...>) {
  return Ints{lane...};
}
constexpr Ints kLaneNumbers = lane_numbers(std::make_integer_sequence<int, kLanes>());

// These return `b` if either is NaN.
template <class Vector>
ALWAYS_INLINE Vector min(Vector a, Vector b) {
  return a < b ? a : b;
}
template <class Vector>
ALWAYS_INLINE Vector max(Vector a, Vector b) {
  return a > b ? a : b;
}
#ifdef X86  // Compilers often turn the forms above into a comparison and a blend.
ALWAYS_INLINE Floats min(Floats a, Floats b) { return X86(min_ps)(a, b); }
ALWAYS_INLINE Floats max(Floats a, Floats b) { return X86(max_ps)(a, b); }
ALWAYS_INLINE Doubles min(Doubles a, Doubles b) { return X86(min_pd)(a, b); }
ALWAYS_INLINE Doubles max(Doubles a, Doubles b) { return X86(max_pd)(a, b); }
#endif

// Bit i is set where a[i] < b[i].
template <class Vector>
ALWAYS_INLINE unsigned less_bits(Vector a, Vector b) {
  unsigned bits = 0;
  for (unsigned i = 0; i < sizeof a / sizeof a[0]; ++i) bits |= unsigned(a[i] < b[i]) << i;
  return bits;
}
#if defined(__AVX512F__)
ALWAYS_INLINE unsigned less_bits(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
ALWAYS_INLINE unsigned less_bits(Doubles a, Doubles b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
#elif defined(X86)
ALWAYS_INLINE unsigned less_bits(Floats a, Floats b) { return X86(movemask_ps)(Floats(a < b)); }
ALWAYS_INLINE unsigned less_bits(Doubles a, Doubles b) { return X86(movemask_pd)(Doubles(a < b)); }
#elif defined(__aarch64__)
ALWAYS_INLINE unsigned less_bits(Floats a, Floats b) { return vaddvq_u32(uint32x4_t(a < b) & uint32x4_t{1, 2, 4, 8}); }
ALWAYS_INLINE unsigned less_bits(Doubles a, Doubles b) { return vaddvq_u64(uint64x2_t(a < b) & uint64x2_t{1, 2}); }
#endif

// Lane i of the result is lane Pick::from(i) of `a` followed by `b`.
template <class Pick, class Vector, int... lane>
ALWAYS_INLINE Vector shuffle(Vector a, Vector b, std::integer_sequence<int, lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pick::from(lane)...);
#else
  return __builtin_shuffle(a, b, Ints{Pick::from(lane)...});
#endif
}
template <class Pick, class Vector>
ALWAYS_INLINE Vector shuffle(Vector a, Vector b) {
  return shuffle<Pick>(a, b, std::make_integer_sequence<int, kLanes>());
}

template <int distance>
struct Swapped {
  static constexpr int from(int lane) { return lane ^ distance; }
};

// Combines all lanes, and leaves the result in each of them.
template <int distance = kLanes / 2, class Vector, class Combine>
ALWAYS_INLINE Vector across_lanes(Vector value, Combine combine) {
  value = combine(value, shuffle<Swapped<distance>>(value, value));
  if constexpr (distance > 1) return across_lanes<distance / 2>(value, combine);
  return value;
}

// Loads and stores of a whole vector, and of the first lanes of one. Lanes that are not loaded are zero.
struct AllLanes {
  ALWAYS_INLINE Floats load(const float* source) const { return pointasnl::load(source); }
  ALWAYS_INLINE void store(float* target, Floats value) const { pointasnl::store(target, value); }
};

class FirstLanes {
 public:
#if defined(__AVX512F__)
  explicit FirstLanes(Index count) : mask_((1u << count) - 1) {}
  ALWAYS_INLINE Floats load(const float* source) const { return _mm512_maskz_loadu_ps(mask_, source); }
  ALWAYS_INLINE void store(float* target, Floats value) const { _mm512_mask_storeu_ps(target, mask_, value); }

 private:
  __mmask16 mask_;
#elif defined(__AVX2__)
  explicit FirstLanes(Index count) : mask_(__m256i(kLaneNumbers < int32_t(count))) {}
  ALWAYS_INLINE Floats load(const float* source) const { return _mm256_maskload_ps(source, mask_); }
  ALWAYS_INLINE void store(float* target, Floats value) const { _mm256_maskstore_ps(target, mask_, value); }

 private:
  __m256i mask_;
#else
  explicit FirstLanes(Index count) : count_(count) {}
  ALWAYS_INLINE Floats load(const float* source) const {
    const auto lane = [&](int i) { return i < count_ ? source[i] : 0.f; };
    return Floats{lane(0), lane(1), lane(2), lane(3)};
  }
  ALWAYS_INLINE void store(float* target, Floats value) const {
    UNROLL for (int i = 0; i < kLanes; ++i) {
      if (i < count_) target[i] = value[i];
    }
  }

 private:
  Index count_;
#endif
};

// Calls body(column, lanes) for each vector of a row.
template <class Body>
ALWAYS_INLINE void for_vectors(Index width, Body body) {
  Index column = 0;
  for (; column + kLanes <= width; column += kLanes) body(column, AllLanes());
  if (column < width) body(column, FirstLanes(width - column));
}

ALWAYS_INLINE void copy_row(const float* source, float* target, Index width) {
  for_vectors(width, [=](Index c, auto lanes) { lanes.store(target + c, lanes.load(source + c)); });
}

ALWAYS_INLINE void add_row(const float* source, float* target, Index width, float weight = 1) {
  for_vectors(width, [=](Index c, auto lanes) {
    lanes.store(target + c, lanes.load(target + c) + weight * lanes.load(source + c));
  });
}

// Of floats or indices. The address need not be valid.
ALWAYS_INLINE void prefetch_row(const void* row, Index width) {
  for (Index c = 0; c < width; c += 16) {
    __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(row) + 4 * c));
    asm volatile("");  // GCC drops functions that only prefetch.
  }
}

// Slope 0 is ReLU and slope 1 the identity. NaN stays NaN.
ALWAYS_INLINE Floats leaky_relu(Floats value, float slope) { return max(value * slope, value); }

constexpr float kLog2E = 1.44269504f;

// 2^x for x up to about 0, to 2e-7 relative.
ALWAYS_INLINE Floats exp2(Floats x) {
  x = max(splat(-125), x);
  const Floats rounded = x + 0x1.8p23f;  // The nearest integer lands in the low bits.
  const Floats f = x - (rounded - 0x1.8p23f);
  // A least-squares fit of 2^f on [-1/2, 1/2].
  const Floats power =
      1.f + f * (0.69314686f + f * (0.24022238f + f * (0.05550893f + f * (0.0096716979f + f * 0.0013218672f))));
#if defined(__AVX512F__)
  return _mm512_scalef_ps(power, rounded - 0x1.8p23f);
#else
  return power * Floats((Bits(rounded) + 127) << 23);
#endif
}

}  // namespace pointasnl
