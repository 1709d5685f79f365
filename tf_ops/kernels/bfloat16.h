// Vectors in which each lane holds a pair of bfloat16 values, the first in its low half.
//
// Only the AVX-512 build has instructions for them. The others emulate these, so that tests can run anywhere.
#pragma once

#include "simd.h"

namespace pointasnl {

#if defined(__AVX512F__)

// In assembly, because the rest of this build must run on processors that lack these instructions.
ALWAYS_INLINE Floats pair_neighbors(Floats first, Floats second) {
  Floats pairs;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "vm"(first), "v"(second));
  return pairs;
}

ALWAYS_INLINE Floats pair_lanes(Floats low, Floats high) {
  const Ints places = kLaneNumbers | (kLaneNumbers + kLanes) << 16;
  return Floats(_mm512_permutexvar_epi16(__m512i(places), __m512i(pair_neighbors(low, high))));
}

ALWAYS_INLINE Floats add_pair_products(Floats sums, Floats a, Floats b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

#else

constexpr uint32_t kHighHalf = 0xffff0000;

// Lane i holds low[i] and high[i], each rounded to the nearest even.
ALWAYS_INLINE Floats pair_lanes(Floats low, Floats high) {
  const auto rounded = [](Floats value) {
    const Bits bits = Bits(value), quiet_nan = bits | 0x400000;
    return (value == value ? bits + 0x7fff + (bits >> 16 & 1) : quiet_nan) & kHighHalf;
  };
  return Floats(rounded(low) >> 16 | rounded(high));
}

template <int first>
struct EveryOther {
  static constexpr int from(int lane) { return 2 * lane + first; }
};

// The values of two vectors in their order, two to a lane.
ALWAYS_INLINE Floats pair_neighbors(Floats first, Floats second) {
  return pair_lanes(shuffle<EveryOther<0> >(first, second), shuffle<EveryOther<1> >(first, second));
}

ALWAYS_INLINE Floats add_pair_products(Floats sums, Floats a, Floats b) {
  sums += Floats(Bits(a) & kHighHalf) * Floats(Bits(b) & kHighHalf);
  return sums + Floats(Bits(a) << 16) * Floats(Bits(b) << 16);
}

#endif

}  // namespace pointasnl
