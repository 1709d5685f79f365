#pragma once

#include <cstdint>

namespace pointasnl {

using Index = int64_t;

constexpr Index divide_up(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return divide_up(value, step) * step; }

struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
};

// One of `parts` near-equal pieces of [0, total), cut at multiples of `step`.
inline Range piece(Index total, Index parts, Index part, Index step = 1) {
  const auto cut = [&](Index i) {
    const Index position = divide_up(total, step) * i / parts * step;
    return position < total ? position : total;
  };
  return {cut(part), cut(part + 1)};
}

}  // namespace pointasnl
