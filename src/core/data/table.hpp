// The features, ranked once. A rank is the number of smaller distinct values in the column,
// with "missing", where it occurs, as rank 0. The search for the best cut needs no more.
#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/simd.hpp"
#include "base/sort.hpp"
#include "base/threads.hpp"
#include "data/matrix.hpp"
#include "data/ranker.hpp"

namespace bagwood {

static_assert(std::endian::native == std::endian::little, "ranks are read as their low bytes");

struct Column {
  static constexpr uint32_t kMaxCodes = 256;
  static constexpr size_t kPadding = 16;  // ranks are read several bytes at a time

  // Ranks are stored row by row, so that the rows of a small node stay in cache for its subtree.
  uint8_t* ranks = nullptr;
  uint32_t stride = 0, mask = 0;
  // Large nodes read one-byte codes, stored column by column. A column of few values has its ranks
  // for codes; in any other, a code is a run of ranks that holds about 1/256 of the rows.
  const uint8_t* codes = nullptr;
  const uint32_t* code_start = nullptr;  // each code's first rank, and the end; null if few values
  uint32_t n_codes = 0;
  bool has_missing = false;  // as code 0, too

  uint32_t rank(size_t row) const { return load<uint32_t>(ranks + row * stride) & mask; }
  bool has_one_rank(uint32_t code) const {
    return !code_start || code_start[code] + 1 == code_start[code + 1];
  }
  static uint32_t width_for(size_t n_ranks) {
    return (std::bit_width(std::max<size_t>(n_ranks, 2) - 1) + 7) / 8;
  }
  uint32_t width() const { return std::bit_width(mask) / 8; }
  void set_width(uint32_t bytes) { mask = UINT32_MAX >> (32 - 8 * bytes); }

  // Calls use(set), where set(row, rank) writes this column's bytes and no others.
  template <class Use>
  void write(Use use) const {
    const auto setter = [to = ranks,
                         step = stride]<size_t bytes>(std::integral_constant<size_t, bytes>) {
      return [=](size_t row, uint32_t rank) { std::memcpy(to + row * step, &rank, bytes); };
    };
    if (mask >> 8 == 0) return use(setter(std::integral_constant<size_t, 1>()));
    if (mask >> 16 == 0) return use(setter(std::integral_constant<size_t, 2>()));
    if (mask >> 24 == 0) return use(setter(std::integral_constant<size_t, 3>()));
    use(setter(std::integral_constant<size_t, 4>()));
  }
};

class Table {
 public:
  // n_levels is 0 for a numeric column. For random cuts, a dense table ranks categories only.
  Table(const Matrix& matrix, std::vector<uint32_t> n_levels, bool for_random_cuts, size_t threads,
        Progress& progress);

  Table(const Table&) = delete;

  Matrix matrix;
  std::vector<uint32_t> n_levels;
  std::vector<Column> columns;
  std::vector<Buffer<double>>
      values;  // by column and rank: of narrow columns and categories, and of all for random cuts
  bool for_random_cuts;
  uint32_t top_rank = 0;
  size_t row_bytes = 0;

  // A sparse column has neither ranks nor codes. It is its stored entries, as (rank, row) in
  // ascending order.
  std::span<const Item> entries(size_t column) const {
    return {entries_.data() + entry_start_[column], entries_.data() + entry_start_[column + 1]};
  }
  std::vector<uint32_t> zero_rank;   // by column
  std::vector<uint32_t> entry_rank;  // in the matrix's own order

 private:
  void rank_dense(std::span<Ranker> rankers, Progress& progress);
  void code_narrow_columns(Ranker& ranker, size_t first, size_t end);
  void rank_wide_columns(Ranker& ranker, size_t first, size_t end);
  Column before_turning(Column column, size_t first_row, uint8_t* tile) const;
  void turn_tile(size_t first_row, Buffer<uint8_t>& copy);
  void rank_sparse(std::span<Ranker> rankers, Progress& progress);
  bool is_ranked(size_t column) const { return !for_random_cuts || n_levels[column]; }
  void adopt(size_t column, const Ranker& ranker);

  Buffer<uint8_t> ranks_, codes_;
  std::vector<std::vector<uint32_t>> code_starts_;
  std::vector<Item> entries_;
  std::vector<size_t> entry_start_;
};

}  // namespace bagwood
