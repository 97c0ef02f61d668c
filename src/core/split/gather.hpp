// Reads several columns in one pass over a node's rows, which shares the work of finding each row.
#pragma once

#include <algorithm>
#include <span>

#include "base/simd.hpp"

namespace bagwood {

using Bytes16 = uint8_t __attribute__((vector_size(16)));

inline constexpr size_t kColumnsInPass = 4;  // with more, their pointers would not fit in registers

// Calls use.operator()<count>(), so that a loop over the columns of a pass is unrolled.
template <size_t most = kColumnsInPass, class Use>
void with_count(size_t count, Use use) {
  if constexpr (most > 1)
    if (count < most) return with_count<most - 1>(count, use);
  use.template operator()<most>();
}

// to[position] is the T at from + row x stride.
template <class T>
struct Gather {
  const uint8_t* from;
  size_t stride;
  T* to;
};

// Stores are the scarce thing, so each column's values are collected in a vector and stored at
// once.
template <size_t count, class T>
void gather_pass(const Gather<T>* columns, std::span<const uint32_t> rows) {
  using Vector = std::conditional_t<sizeof(T) == 1, Bytes16, Bits32x4>;
  constexpr size_t kRows = sizeof(Vector) / sizeof(T);
  Gather<T> local[count];
  std::copy_n(columns, count, local);
  const size_t n = rows.size(), stride = columns->stride;
  Vector values[count] = {};
  for (size_t next = 0; next < n; next += kRows) {
    const size_t first = std::min(next, n - kRows);  // the last vector ends at the last row
#pragma GCC unroll 16
    for (size_t i = 0; i < kRows; ++i)
      for (size_t k = 0; k < count; ++k)
        values[k][i] = load<T>(local[k].from + rows[first + i] * stride);
    for (size_t k = 0; k < count; ++k) store(local[k].to + first, values[k]);
  }
}

template <class T>
void gather(std::span<const Gather<T>> columns, std::span<const uint32_t> rows) {
  if (rows.size() < 16) {
    for (const Gather<T>& column : columns)
      std::ranges::transform(
          rows, column.to, [&](size_t row) { return load<T>(column.from + row * column.stride); });
    return;
  }
  for (size_t count; !columns.empty(); columns = columns.subspan(count)) {
    const size_t stride = columns[0].stride, most = std::min(columns.size(), kColumnsInPass);
    for (count = 1; count < most && columns[count].stride == stride;) ++count;
    with_count(count, [=]<size_t size>() { gather_pass<size>(columns.data(), rows); });
  }
}

}  // namespace bagwood
