// What one tree learns from: its bag's rows with their weights, and the ranked columns.
#pragma once

#include <span>
#include <vector>

#include "random.hpp"
#include "settings.hpp"
#include "table.hpp"

namespace bagwood {

// A row's weight and its first target, which are always read together.
struct alignas(16) Pair {
  double weight, target;
};

// Rows as a subtree sees them: the table's own, or a compact copy that stays in cache.
struct View {
  const Pair* pairs = nullptr;
  const Column* columns = nullptr;
  const uint32_t* table_rows = nullptr;  // of a copy

  uint32_t table_row(uint32_t row) const { return table_rows ? table_rows[row] : row; }
};

class Sample {
 public:
  Sample(const Table& table, const Targets& targets, const Settings& settings);

  // Takes the rows of a bag, given as counts, and orders the levels of each category by them.
  void fill(std::span<const uint32_t> counts, Random& random);

  View view() const { return {pairs_.data(), columns_.data()}; }
  // What a threshold on this column is compared with.
  double value(uint32_t row, uint32_t column) const {
    if (!table.n_levels[column]) return table.matrix.at(row, column);
    return table.values[column][columns_[column].rank(row)];
  }

  const Table& table;
  const Targets& targets;
  const Settings& settings;
  Buffer<uint32_t> rows;  // distinct and ascending
  Buffer<int32_t> level_order;
  double weight = 0;
  double min_leaf_weight = 0;
  bool whole_weights = true;  // then sums of weights are exact

 private:
  void balance_classes();
  void order_levels(uint32_t column, Random& random);
  std::vector<double> level_scores(const Column& column, uint32_t n_ranks, Random& random) const;

  Buffer<Pair> pairs_;
  std::vector<Column> columns_;
  std::vector<Buffer<uint8_t>> level_bytes_;
};

// A compact copy of some rows, numbered from 0.
class Block {
 public:
  View fill(const Sample& sample, std::span<const uint32_t> table_rows,
            std::span<const uint32_t> columns);

  Buffer<uint32_t> rows;

 private:
  Buffer<Pair> pairs_;
  Buffer<Column> columns_;
  Buffer<uint8_t> bytes_;
};

}  // namespace bagwood
