// One thread's room for ranking one column after another.
#pragma once

#include <bit>
#include <cmath>
#include <span>

#include "base/sort.hpp"
#include "data/matrix.hpp"

namespace bagwood {

// Integers that sort as the values do, with 0 for a missing value.
inline constexpr uint64_t kSign = uint64_t{1} << 63;

inline uint64_t key_of(double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(value), negative = static_cast<int64_t>(bits) >> 63;
  return std::isnan(value) ? 0 : kSign + (((bits & ~kSign) ^ negative) - negative);
}

inline uint64_t magnitude(uint64_t key) { return key >= kSign ? key - kSign : kSign - key; }

inline double value_of(uint64_t key) {
  return key ? std::bit_cast<double>(magnitude(key) | (~key & kSign)) : std::nan("");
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

  // The results.
  Buffer<uint32_t> ranks;  // by row
  size_t n_ranks() const { return sorted_ ? items_.size() : distinct_.size(); }
  double value(uint32_t rank) const {
    return value_of(sorted_ ? ranked_[items_[rank].row] : distinct_[rank]);
  }
  void count_rows(Buffer<uint32_t>& by_rank) const;

 private:
  bool sort_roughly(Keys keys);
  void rank_by_sorting(Keys keys);
  void refuse_infinity() const;

  // After sorting, items_ holds each rank's last place in the order, and one of its rows.
  bool sorted_ = false;
  Keys ranked_;
  Buffer<uint64_t> keys_, slots_, distinct_;
  size_t rows_ = 0, pitch_ = 0, first_column_ = 0;
  Buffer<uint32_t> slot_ranks_;
  Buffer<Item> items_, spare_;
};

}  // namespace bagwood
