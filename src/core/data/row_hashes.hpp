// Hashes of a matrix's rows. Equal values hash alike in any type or layout, dense or sparse.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "data/matrix.hpp"

namespace bagwood {

// Hashes the columns `first`, `first + step` and so on, of any row.
class RowHasher {
 public:
  RowHasher(const Matrix& matrix, size_t first, size_t step, uint32_t seed)
      : matrix_(matrix), first_(first), step_(step) {
    for (size_t j = first; j < matrix.columns; j += step)
      factors_.push_back(Random(seed, j).next() | 1);
  }

  uint64_t operator()(ptrdiff_t row) const {
    return matrix_.typed([&](auto* x) {
      uint64_t hash = 0;
      if (matrix_.sparse()) {
        for (int64_t e = matrix_.row_start[row]; e < matrix_.row_start[row + 1]; ++e)
          if (const uint32_t j = matrix_.column_of[e]; j % step_ == first_)
            hash += term(x[e], factors_[j / step_]);
        return hash;
      }
      ptrdiff_t at = row * matrix_.row_step + first_ * matrix_.column_step;
      for (uint64_t factor : factors_) {
        hash += term(x[at], factor);
        at += step_ * matrix_.column_step;
      }
      return hash;
    });
  }

 private:
  // Zero, of either sign, adds nothing, so that a sparse matrix can leave it out.
  static uint64_t term(double value, uint64_t factor) {
    const uint64_t bits =
        std::isnan(value) ? UINT64_MAX >> 1 : std::bit_cast<uint64_t>(value + 0.0);
    const __uint128_t product = __uint128_t{bits} * factor;
    return uint64_t(product) ^ uint64_t(product >> 64);
  }

  const Matrix matrix_;
  const uint32_t first_, step_;
  std::vector<uint64_t> factors_;
};

// For each hash, the position at which it first occurs.
inline void find_first_equal(std::span<const uint64_t> hashes, int64_t* firsts) {
  const int bits = std::bit_width(hashes.size()) + 1;
  std::vector<uint32_t> slots(size_t{1} << bits, UINT32_MAX);
  const auto home = [=](size_t i) {
    return (hashes[i] ^ hashes[i] >> 32) * 0x9e3779b97f4a7c15 >> (64 - bits);
  };
  for (size_t i = 0; i < hashes.size(); ++i) {
    __builtin_prefetch(&slots[home(std::min(i + 16, hashes.size() - 1))]);
    size_t slot = home(i);
    while (slots[slot] != UINT32_MAX && hashes[slots[slot]] != hashes[i])
      slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] == UINT32_MAX) slots[slot] = i;
    firsts[i] = slots[slot];
  }
}

// For each row, the first that equals it. `hashes` are those of the targets, and are used up.
// A few columns tell most rows apart, and only the other rows are read in full.
inline void find_equal_rows(const Matrix& matrix, std::span<uint64_t> hashes, int64_t* firsts) {
  const size_t step = matrix.sparse() ? 1 : matrix.columns / 8 + 1;
  const RowHasher few_columns(matrix, 0, step, 0), all_columns(matrix, 0, 1, 2);
  for (size_t row = 0; row < matrix.rows; ++row) hashes[row] += few_columns(row);
  find_first_equal(hashes, firsts);
  if (step == 1) return;
  std::vector<uint8_t> shared(matrix.rows);
  for (size_t row = 0; row < matrix.rows; ++row)
    shared[row] = shared[firsts[row]] = size_t(firsts[row]) != row;
  std::vector<uint32_t> rows;
  for (size_t row = 0; row < matrix.rows; ++row)
    if (shared[row]) rows.push_back(row);
  for (size_t k = 0; k < rows.size(); ++k) hashes[k] = hashes[rows[k]] + all_columns(rows[k]);
  std::vector<int64_t> places(rows.size());
  find_first_equal(hashes.first(rows.size()), places.data());
  for (size_t k = 0; k < rows.size(); ++k) firsts[rows[k]] = rows[places[k]];
}

}  // namespace bagwood
