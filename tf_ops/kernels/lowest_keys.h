// Keeps the k lowest keys offered to each lane of a vector.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "simd.h"
#include "sorting_network.h"

namespace pointasnl {

// A key packs a squared distance and a point's index into the bits of a positive, normal double. Comparing keys
// then compares distances, and breaks ties by index.
using Keys = Doubles;
constexpr int kKeyLanes = kLanes / 2;
constexpr double kNoKey = 1e308;
constexpr uint64_t kKeyOffset = uint64_t(1) << 52;  // Keeps distance 0 from being a denormal.

typedef float KeyFloats __attribute__((vector_size(4 * kKeyLanes)));

ALWAYS_INLINE Keys make_keys(KeyFloats distances, int32_t index) {
  typedef uint32_t Narrow __attribute__((vector_size(4 * kKeyLanes)));
  typedef uint64_t Wide __attribute__((vector_size(8 * kKeyLanes)));
#if defined(__AVX512F__)
  const Wide wide = Wide(_mm512_cvtepu32_epi64(__m256i(Narrow(distances))));
#elif defined(__AVX2__)
  const Wide wide = Wide(_mm256_cvtepu32_epi64(__m128i(Narrow(distances))));
#else
  const Wide wide = __builtin_convertvector(Narrow(distances), Wide);
#endif
  return Keys((wide << 32) + (kKeyOffset + index));
}

ALWAYS_INLINE int32_t index_of(double key) { return int32_t(load<uint64_t>(&key)); }

ALWAYS_INLINE float distance_of(double key) {
  const uint32_t bits = (load<uint64_t>(&key) - kKeyOffset) >> 32;
  return load<float>(&bits);
}

// For k <= capacity. Offers wait until there are enough to merge with a sorting network, which has no branches.
template <int capacity>
class FewLowestKeys {
 public:
  static constexpr int kMostOffers = 32;  // In one call.

  explicit FewLowestKeys(Index k) : k_(k) {}

  void clear() { std::fill_n(best_, capacity, Keys{} + kNoKey); }

  // No key at or above this one will be kept.
  Keys limit() const { return best_[k_ - 1]; }

  template <class KeysOf>
  ALWAYS_INLINE void offer(Index count, KeysOf keys_of) {
    const Keys bar = limit();
    Index waiting = num_waiting_;
    for (Index i = 0; i < count; ++i) {
      const Keys keys = keys_of(i);
      waiting_[waiting] = keys;
      waiting += less_bits(keys, bar) != 0;
    }
    for (; waiting >= kBatch; waiting -= kBatch) merge(waiting_ + waiting - kBatch);
    num_waiting_ = waiting;
  }

  void finish() {
    if (num_waiting_ == 0) return;
    std::fill(waiting_ + num_waiting_, waiting_ + kBatch, Keys{} + kNoKey);
    merge(waiting_);
    num_waiting_ = 0;
  }

  double key(int lane, Index rank) const { return best_[rank][lane]; }

 private:
  static constexpr int kBatch = std::min(capacity, 16);

  void merge(const Keys* offers) {
    Keys batch[kBatch];
    UNROLL for (int i = 0; i < kBatch; ++i)
      batch[i] = offers[i];
    merge_lowest<capacity, kBatch>(best_, batch);
  }

  Keys best_[capacity], waiting_[kBatch + kMostOffers];
  Index k_, num_waiting_ = 0;
};

// For any k: one heap a lane.
class ManyLowestKeys {
 public:
  explicit ManyLowestKeys(Index k) : k_(k) {}

  void clear() {
    for (auto& heap : heaps_) heap.assign(k_, kNoKey);
    limit_ = Keys{} + kNoKey;
  }

  Keys limit() const { return limit_; }

  template <class KeysOf>
  void offer(Index count, KeysOf keys_of) {
    for (Index i = 0; i < count; ++i) {
      const Keys keys = keys_of(i);
      for (unsigned bits = less_bits(keys, limit_); bits; bits &= bits - 1) {
        const int lane = __builtin_ctz(bits);
        auto& heap = heaps_[lane];
        std::pop_heap(heap.begin(), heap.end());
        heap.back() = keys[lane];
        std::push_heap(heap.begin(), heap.end());
        limit_[lane] = heap.front();
      }
    }
  }

  void finish() {
    for (auto& heap : heaps_) std::sort(heap.begin(), heap.end());
  }

  double key(int lane, Index rank) const { return heaps_[lane][rank]; }

 private:
  Keys limit_;
  std::array<std::vector<double>, kKeyLanes> heaps_;
  Index k_;
};

}  // namespace pointasnl
