// Tensors that many tasks add into. The same thread count gives the same order of sums, and so the same bits.
#pragma once

#include <algorithm>
#include <numeric>

#include "memory.h"
#include "simd.h"
#include "threads.h"

namespace pointasnl {

// Splits the items of each cloud into as few parts as keep all threads equally busy.
struct CloudParts {
  CloudParts(Index batch, Index items, Index cycles_each)
      : batch(batch),
        items(items),
        threads(threads_for(batch * items * cycles_each)),
        parts(batch >= 8 * threads
                  ? 1
                  : std::min(threads / std::gcd(batch, threads), divide_up(4 * threads, std::max<Index>(batch, 1)))) {}

  Index tasks() const { return batch * parts; }

  // Calls body(task, its items), with items numbered across the whole batch.
  template <class Body>
  void run(Body body) const {
    parallel_for(tasks(), threads, [&](Index task) {
      const Range range = piece(items, parts, task % parts);
      const Index first = task / parts * items;
      body(task, Range{first + range.begin, first + range.end});
    });
  }

  Index batch, items, threads, parts;
};

// A (groups, size) tensor, each group of which is the sum of what `parts` consecutive tasks add.
class SharedSum {
 public:
  SharedSum(float* target, Index groups, Index parts, Index size)
      : target_(target),
        groups_(groups),
        parts_(parts),
        size_(size),
        spare_(groups * std::max<Index>(parts - 1, 0) * size) {
    if (parts == 0) std::fill_n(target, groups * size, 0.f);
  }

  // Zeros for the task to add to.
  float* start(Index task) {
    float* share = share_of(task / parts_, task % parts_);
    std::fill_n(share, size_, 0.f);
    return share;
  }

  void finish() {
    if (parts_ <= 1) return;
    constexpr Index kBlock = 2048;
    const Index blocks = divide_up(size_, kBlock);
    parallel_ranges(groups_ * blocks, parts_ * std::min(size_, kBlock) / 4, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) {
        const Index group = i / blocks, first = i % blocks * kBlock;
        for (Index part = 1; part < parts_; ++part) {
          add_row(share_of(group, part) + first, share_of(group, 0) + first, std::min(kBlock, size_ - first));
        }
      }
    });
  }

 private:
  float* share_of(Index group, Index part) const {
    return part ? spare_ + (group * (parts_ - 1) + part - 1) * size_ : target_ + group * size_;
  }

  float* target_;
  Index groups_, parts_, size_;
  Buffer<> spare_;
};

}  // namespace pointasnl
