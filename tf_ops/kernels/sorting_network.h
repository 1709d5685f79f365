// Sorts each lane of a few vectors on its own, with no branches.
#pragma once

#include "simd.h"

namespace pointasnl {

template <class Keys>
ALWAYS_INLINE void put_in_order(Keys& low, Keys& high) {
  const Keys lower = min(low, high);
  high = max(low, high);
  low = lower;
}

// Batcher's odd-even merge sort, for a size that is a power of two.
template <int first, int size, int step = 1, class Keys>
ALWAYS_INLINE void merge_halves(Keys* keys) {
  if constexpr (2 * step < size) {
    merge_halves<first, size, 2 * step>(keys);
    merge_halves<first + step, size, 2 * step>(keys);
    UNROLL for (int i = first + step; i + step < first + size; i += 2 * step)
      put_in_order(keys[i], keys[i + step]);
  } else {
    put_in_order(keys[first], keys[first + step]);
  }
}

template <int first, int size, class Keys>
ALWAYS_INLINE void sort_keys(Keys* keys) {
  if constexpr (size > 1) {
    sort_keys<first, size / 2>(keys);
    sort_keys<first + size / 2, size / 2>(keys);
    merge_halves<first, size>(keys);
  }
}

// Sorts keys that rise and then fall.
template <int size, class Keys>
ALWAYS_INLINE void sort_bitonic(Keys* keys) {
  if constexpr (size > 1) {
    UNROLL for (int i = 0; i < size / 2; ++i)
      put_in_order(keys[i], keys[i + size / 2]);
    sort_bitonic<size / 2>(keys);
    sort_bitonic<size / 2>(keys + size / 2);
  }
}

// Keeps in `best`, which is sorted, the lowest of its keys and of those in `batch`.
template <int capacity, int size, class Keys>
ALWAYS_INLINE void merge_lowest(Keys* best, Keys* batch) {
  sort_keys<0, size>(batch);
  UNROLL for (int i = 0; i < size; ++i)
    best[capacity - 1 - i] = min(best[capacity - 1 - i], batch[i]);
  sort_bitonic<capacity>(best);
}

}  // namespace pointasnl
