#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>

namespace pointasnl {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr size_t kPage = 4096;
constexpr size_t kRegion = size_t(1) << 30;  // Address space only: a page counts once it is touched.

// First fit from the lowest address, which keeps the touched part of each region small.
class Arena {
 public:
  void* allocate(size_t bytes) {
    std::lock_guard lock(mutex_);
    auto gap = std::find_if(gaps_.begin(), gaps_.end(), [&](const auto& gap) { return gap.second >= bytes; });
    if (gap == gaps_.end()) gap = grow(std::max(bytes, kRegion));
    const auto [start, size] = *gap;
    gaps_.erase(gap);
    if (size > bytes) gaps_[start + bytes] = size - bytes;
    return start;
  }

  void release(char* start, size_t bytes) {
    std::lock_guard lock(mutex_);
    const auto gap = gaps_.emplace(start, bytes).first;
    join_next(gap);
    if (gap != gaps_.begin()) join_next(std::prev(gap));
  }

 private:
  using Spans = std::map<char*, size_t>;

  void join_next(Spans::iterator gap) {
    const auto next = std::next(gap);
    if (next == gaps_.end() || gap->first + gap->second != next->first || regions_.count(next->first)) return;
    gap->second += next->second;
    gaps_.erase(next);
  }

  Spans::iterator grow(size_t bytes) {
    for (auto region = regions_.begin(); region != regions_.end();) {  // Empty regions have proved too small.
      const auto gap = gaps_.find(region->first);
      if (gap == gaps_.end() || gap->second != region->second) {
        ++region;
        continue;
      }
      munmap(region->first, region->second);
      gaps_.erase(gap);
      region = regions_.erase(region);
    }
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
    regions_.emplace(static_cast<char*>(start), bytes);
    return gaps_.emplace(static_cast<char*>(start), bytes).first;
  }

  std::mutex mutex_;
  Spans regions_, gaps_;
};

Arena& arena() {
  static Arena& arena = *new Arena;  // Never destroyed: tensors may outlive main().
  return arena;
}

bool from_arena([[maybe_unused]] size_t bytes) {
#ifdef POINTASNL_SANITIZE
  return false;  // AddressSanitizer guards only the blocks that it hands out.
#else
  return bytes >= kLargeBlock;
#endif
}

}  // namespace

void* allocate(size_t bytes) {
  return from_arena(bytes) ? arena().allocate(round_up(bytes, kPage)) : operator new(bytes, kAlignment);
}

void release(void* block, size_t bytes) {
  if (from_arena(bytes)) return arena().release(static_cast<char*>(block), round_up(bytes, kPage));
  operator delete(block, kAlignment);
}

}  // namespace pointasnl
