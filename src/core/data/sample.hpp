// What one tree learns from: its bag's rows with their weights, and the ranked columns.
#pragma once

#include <span>
#include <vector>

#include "base/random.hpp"
#include "data/settings.hpp"
#include "data/table.hpp"

namespace bagwood {

// A row's weight and its first target, which are always read together.
struct alignas(16) Pair {
  double weight, target;
};

// Some of a sample's rows.
struct Rows {
  uint32_t* numbers;  // distinct
  Pair* pairs;
  uint32_t size;
  const Column* columns;  // in which the numbers are rows: the sample's, or an excerpt's
};

class Sample {
 public:
  Sample(const Table& table, const Targets& targets, const Settings& settings);

  // Takes the rows of a bag, given as counts, and orders the levels of each category by them.
  void fill(std::span<const uint32_t> counts, Random& random);

  // Splitting a node moves its rows to the same range of the other of two arrays.
  Rows rows(uint32_t depth, uint32_t begin, uint32_t end) const {
    const size_t start = depth % 2 * size_t{size()} + begin;
    return {&rows_[start], &pairs_[start], end - begin, columns.data()};
  }
  uint32_t size() const { return rows_.size(); }
  // A category's level as its place in this tree's order, or NaN.
  double level(uint32_t row, uint32_t column) const {
    return table.values[column][columns[column].rank(row)];
  }

  const Table& table;
  const Targets& targets;
  const Settings& settings;
  std::vector<Column> columns;  // the table's, but with this tree's own order of levels
  Buffer<int32_t> level_order;
  double weight = 0;
  double min_leaf_weight = 0;
  bool whole_weights = true;  // then sums of weights are exact

 private:
  void balance_classes();
  void order_levels(uint32_t column, Random& random);
  std::vector<double> level_scores(const Column& column, uint32_t n_ranks, Random& random) const;

  Buffer<Pair> pairs_;
  Buffer<uint32_t> rows_;
  std::vector<Buffer<uint8_t>> level_bytes_;
};

}  // namespace bagwood
