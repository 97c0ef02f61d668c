// Reads several columns in one pass over a node's rows, which shares the work of finding each row.
#pragma once

#include <span>

#include "base/simd.hpp"

namespace bagwood {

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

template <class T>
void gather(std::span<const Gather<T>> columns, std::span<const uint32_t> rows) {
  for (size_t count; !columns.empty(); columns = columns.subspan(count)) {
    const size_t stride = columns[0].stride, most = std::min(columns.size(), kColumnsInPass);
    for (count = 1; count < most && columns[count].stride == stride;) ++count;
    with_count(count, [=]<size_t size>() {
      Gather<T> local[size];
      std::copy_n(columns.begin(), size, local);
      const size_t n = rows.size();
#pragma GCC unroll 2
      for (size_t i = 0; i < n; ++i) {
        const size_t offset = rows[i] * (sizeof(T) == 1 ? 1 : stride);
        for (size_t k = 0; k < size; ++k) local[k].to[i] = load<T>(local[k].from + offset);
      }
    });
  }
}

}  // namespace bagwood
