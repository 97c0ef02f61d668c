// One thread's room for ranking one column after another.
#pragma once

#include <cmath>
#include <span>

#include "matrix.hpp"
#include "sort.hpp"

namespace bagwood {

// Integers that sort as the values do, with 0 for a missing value.
inline constexpr uint64_t kSign = uint64_t{1} << 63;

inline uint64_t key_of(double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(value + 0.0);  // -0 is 0
  return std::isnan(value) ? 0 : bits ^ (static_cast<int64_t>(bits) >> 63 | kSign);
}

inline double value_of(uint64_t key) {
  return std::bit_cast<double>(key & kSign ? key ^ kSign : ~key);
}

class Ranker {
 public:
  using Keys = std::span<const uint64_t>;

  // Reads the first rows of some neighbouring columns of a dense matrix, for keys() to give.
  void read(const Matrix& matrix, size_t rows, size_t first_column, size_t end_column);
  Keys keys(size_t column) const { return {&keys_[(column - first_column_) * pitch_], rows_}; }

  void rank(Keys keys);
  // Gives up if there are more than `limit` distinct values.
  bool rank_few(Keys keys, size_t limit);
  // Every level keeps a rank, whether or not it occurs.
  void rank_levels(Keys keys, uint32_t n_levels);

  Buffer<uint32_t> ranks;     // by row
  Buffer<uint64_t> distinct;  // by rank

 private:
  void rank_by_sorting(Keys keys);
  void refuse_infinity() const;

  Buffer<uint64_t> keys_, slots_;
  size_t rows_ = 0, pitch_ = 0, first_column_ = 0;
  Buffer<uint32_t> slot_ranks_;
  Buffer<Item> items_, spare_;
};

}  // namespace bagwood
