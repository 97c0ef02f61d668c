// A checksum of each column, by which a model knows its training data again. It depends on the
// values and their rows, but not on their type, layout or sparseness.
#pragma once

#include <bit>
#include <cmath>

#include "matrix.hpp"
#include "random.hpp"
#include "threads.hpp"

namespace bagwood {

inline void add_digests(const Matrix& matrix, uint64_t* digests, Watch& watch) {
  const auto scramble = [](double value) {  // zero, of either sign, adds nothing
    const uint64_t bits = std::isnan(value) ? 1 : std::bit_cast<uint64_t>(value + 0.0);
    return bits ^ bits >> 32;
  };
  Random random(0, 0);
  const ptrdiff_t rows = matrix.rows, columns = matrix.columns, across = matrix.column_step;
  for (ptrdiff_t row = 0; row < rows; ++row) {
    const uint64_t factor = random.next() | 1;
    if (matrix.sparse()) {
      for (int64_t e = matrix.row_start[row]; e < matrix.row_start[row + 1]; ++e)
        digests[matrix.column_of[e]] += scramble(matrix.entries()[e]) * factor;
    } else {
      matrix.typed([=, start = row * matrix.row_step](auto* x) {
        for (ptrdiff_t j = 0; j < columns; ++j)
          digests[j] += scramble(x[start + j * across]) * factor;
      });
    }
    if (row % 256 == 0) watch.check();
  }
}

}  // namespace bagwood
