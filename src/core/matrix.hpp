// The caller's features, borrowed: a strided array of either float type, or sparse rows.
// NaN is a missing value. A categorical column holds level numbers, and -1 for an unseen level.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

namespace bagwood {

struct InfiniteValue : std::invalid_argument {
  InfiniteValue() : std::invalid_argument("X contains infinity") {}
};

struct Matrix {
  size_t rows = 0, columns = 0;
  const void* values = nullptr;
  bool single = false;  // float32
  ptrdiff_t row_step = 0, column_step = 0;
  const int64_t* row_start = nullptr;  // sparse only: float64 values, ascending columns
  const int32_t* column_of = nullptr;

  bool sparse() const { return row_start != nullptr; }
  const double* entries() const { return static_cast<const double*>(values); }

  // Dense only: calls use() with the values under their own type.
  template <class Use>
  auto typed(Use use) const {
    return single ? use(static_cast<const float*>(values)) : use(entries());
  }

  // Dense only.
  void refuse_infinity() const {
    typed([this](auto* x) {
      int found = 0;
      for (ptrdiff_t row = 0; row < ptrdiff_t(rows); ++row)
        for (ptrdiff_t j = 0, end = columns; j < end; ++j)
          found |= std::isinf(x[row * row_step + j * column_step]);
      if (found) throw InfiniteValue();
    });
  }

  [[gnu::always_inline]] void prefetch(ptrdiff_t row, ptrdiff_t column) const {
    const ptrdiff_t offset = (row * row_step + column * column_step) * (single ? 4 : 8);
    __builtin_prefetch(static_cast<const char*>(values) + offset);
  }

  double at(ptrdiff_t row, ptrdiff_t column) const {
    if (!sparse())
      return typed([&](auto* x) -> double { return x[row * row_step + column * column_step]; });
    const int32_t* end = column_of + row_start[row + 1];
    const int32_t* found = std::lower_bound(column_of + row_start[row], end, column);
    return found != end && *found == column ? entries()[found - column_of] : 0;
  }
};

}  // namespace bagwood
