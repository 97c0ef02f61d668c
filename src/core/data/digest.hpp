// A checksum of each column, by which a model recognises its training data. It depends on the
// values and their rows, but not on their type, layout or sparseness.
#pragma once

#include <bit>
#include <cmath>

#include "base/random.hpp"
#include "base/threads.hpp"
#include "data/matrix.hpp"

namespace bagwood {

inline void digest_rows(const Matrix& matrix, ptrdiff_t first, ptrdiff_t end, uint64_t* digests) {
  const auto scramble = [](double value) {  // zero, of either sign, adds nothing
    const uint64_t bits = std::isnan(value) ? 1 : std::bit_cast<uint64_t>(value + 0.0);
    return bits ^ bits >> 32;
  };
  Random random(0, 0);
  random.skip(first);
  const ptrdiff_t columns = matrix.columns, across = matrix.column_step;
  for (ptrdiff_t row = first; row < end; ++row) {
    const uint64_t factor = random.next() | 1;
    if (matrix.sparse()) {
      for (int64_t e = matrix.row_start[row]; e < matrix.row_start[row + 1]; ++e)
        digests[matrix.column_of[e]] += scramble(matrix.entry(e)) * factor;
    } else {
      matrix.typed([=, start = row * matrix.row_step](auto* x) {
        for (ptrdiff_t j = 0; j < columns; ++j)
          digests[j] += scramble(x[start + j * across]) * factor;
      });
    }
  }
}

inline void add_digests(const Matrix& matrix, uint64_t* digests, size_t threads,
                        Progress& progress) {
  const size_t block_rows = std::max<size_t>((1 << 18) / (matrix.columns + 1), 256);
  std::vector<std::vector<uint64_t>> sums(matrix.sparse() ? 1 : threads);
  parallel_ranges(matrix.rows, block_rows, sums.size(), progress,
                  [&](size_t begin, size_t end, size_t worker) {
                    sums[worker].resize(matrix.columns);
                    digest_rows(matrix, begin, end, sums[worker].data());
                  });
  for (const std::vector<uint64_t>& partial : sums)
    for (size_t j = 0; j < partial.size(); ++j) digests[j] += partial[j];
}

}  // namespace bagwood
