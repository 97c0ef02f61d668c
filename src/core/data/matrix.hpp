// The caller's features, borrowed: a strided array of either float type, or sparse rows.
// NaN is a missing value. A categorical column holds level numbers, and -1 for an unseen level.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>

namespace bagwood {

struct InfiniteValue : std::invalid_argument {
  InfiniteValue() : std::invalid_argument("X contains infinity") {}
};

// Says whether any of these numbers is missing, and refuses infinity.
template <class Real>
bool has_missing(const Real* x, size_t count) {
  std::conditional_t<sizeof(Real) == 4, int32_t, int64_t> odd = 0, infinite = 0;
  constexpr Real kInfinite = std::numeric_limits<Real>::infinity();
  for (size_t i = 0; i < count; ++i) odd |= -decltype(odd)(!(std::abs(x[i]) < kInfinite));
  if (!odd) return false;
  for (size_t i = 0; i < count; ++i) infinite |= -decltype(odd)(std::abs(x[i]) == kInfinite);
  if (infinite) throw InfiniteValue();
  return true;
}

struct Matrix {
  size_t rows = 0, columns = 0;
  const void* values = nullptr;
  bool single = false;  // float32
  ptrdiff_t row_step = 0, column_step = 0;
  const int64_t* row_start = nullptr;  // sparse only; columns ascend within a row
  const int32_t* column_of = nullptr;

  bool sparse() const { return row_start != nullptr; }

  // Calls use() with the values under their own type.
  template <class Use>
  auto typed(Use use) const {
    return single ? use(static_cast<const float*>(values))
                  : use(static_cast<const double*>(values));
  }
  double entry(ptrdiff_t place) const {
    return typed([=](auto* x) -> double { return x[place]; });
  }

  Matrix slice_rows(size_t first, size_t count) const {
    Matrix part = *this;
    part.rows = count;
    if (sparse())
      part.row_start += first;
    else
      typed([&](auto* x) { part.values = x + ptrdiff_t(first) * row_step; });
    return part;
  }

  bool row_major() const { return !sparse() && (column_step == 1 || columns == 1); }

  // For some rows of a sparse or row-major matrix. Refuses infinity.
  bool has_missing(size_t first, size_t count) const {
    return typed([=, this](auto* x) {
      if (sparse())
        return bagwood::has_missing(x + row_start[first],
                                    row_start[first + count] - row_start[first]);
      x += ptrdiff_t(first) * row_step;
      if (row_step == ptrdiff_t(columns)) return bagwood::has_missing(x, count * columns);
      bool any = false;
      for (ptrdiff_t i = 0; i < ptrdiff_t(count); ++i)
        any |= bagwood::has_missing(x + i * row_step, columns);
      return any;
    });
  }

  [[gnu::always_inline]] void prefetch(ptrdiff_t row, ptrdiff_t column) const {
    const ptrdiff_t offset = (row * row_step + column * column_step) * (single ? 4 : 8);
    __builtin_prefetch(static_cast<const char*>(values) + offset);
  }

  double at(ptrdiff_t row, ptrdiff_t column) const {
    if (!sparse()) return entry(row * row_step + column * column_step);
    const int32_t* end = column_of + row_start[row + 1];
    const int32_t* found = std::lower_bound(column_of + row_start[row], end, column);
    return found != end && *found == column ? entry(found - column_of) : 0;
  }
};

}  // namespace bagwood
