// The features, ranked once. A rank is the number of smaller distinct values in the column,
// with "missing", where it occurs, as rank 0. Growing trees needs nothing else.
#pragma once

#include <span>
#include <vector>

#include "buffer.hpp"
#include "matrix.hpp"
#include "simd.hpp"
#include "sort.hpp"
#include "threads.hpp"

namespace bagwood {

// One rank for each row, in one, two or four bytes.
struct Column {
  static constexpr size_t kPadding = 4;  // rank() always reads four bytes

  uint8_t* bytes = nullptr;
  uint32_t mask = 0;
  uint8_t log_width = 0;
  bool has_missing = false;

  uint32_t rank(size_t row) const { return load<uint32_t>(bytes + (row << log_width)) & mask; }
  size_t size_for(size_t rows) const { return ((rows << log_width) + kPadding + 3) & ~size_t{3}; }

  template <class Use>
  void typed(Use use) const {
    if (log_width == 0) return use(bytes);
    if (log_width == 1) return use(reinterpret_cast<uint16_t*>(bytes));
    use(reinterpret_cast<uint32_t*>(bytes));
  }
};

class Table {
 public:
  // n_levels is 0 for a numeric column. Random cuts need keep_values.
  Table(const Matrix& matrix, std::vector<uint32_t> n_levels, bool keep_values, size_t threads,
        Watch& watch);

  Table(const Table&) = delete;

  Matrix matrix;
  std::vector<uint32_t> n_levels;
  std::vector<Column> columns;
  std::vector<Buffer<double>> values;  // by column and rank: of categories, or of all if asked
  bool keeps_values;
  uint32_t top_rank = 0;

  // A sparse column has no bytes. It is its stored entries, as (rank, row) in ascending order.
  std::span<const Item> entries(size_t column) const {
    return {entries_.data() + entry_start_[column], entries_.data() + entry_start_[column + 1]};
  }
  std::vector<uint32_t> zero_rank;

 private:
  class Ranker;
  void rank_dense(std::span<Ranker> rankers, Watch& watch);
  void rank_sparse(std::span<Ranker> rankers, Watch& watch);
  void adopt(size_t column, const Ranker& ranker);

  std::vector<Buffer<uint8_t>> bytes_;
  std::vector<Item> entries_;
  std::vector<size_t> entry_start_;
};

}  // namespace bagwood
