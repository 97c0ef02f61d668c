// What one tree learns from: its bag's rows with their weights, and the ranked columns.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/bits.hpp"
#include "base/random.hpp"
#include "data/level_order.hpp"
#include "data/settings.hpp"
#include "data/table.hpp"

namespace bagwood {

// Some of a sample's rows.
struct Rows {
  uint32_t* numbers;  // of the rows; distinct
  Pair* pairs;
  uint32_t size;
  const Column* columns;  // in which the numbers are rows: the sample's, or a RankCache's
};

class Sample {
 public:
  Sample(const Table& table, const Targets& targets, const Settings& settings)
      : table(table), targets(targets), settings(settings), columns(table.columns) {
    for (size_t j = 0; j < columns.size(); ++j) {
      if (!table.n_levels[j]) continue;
      Column& column = columns[j];
      column.stride = column.width();
      column.ranks =
          level_bytes_.emplace_back().resize(table.matrix.rows * column.stride + Column::kPadding);
      column.codes = column.code_start ? nullptr : column.ranks;  // runs of ranks mean nothing here
    }
  }

  // Takes the rows of a bag, and orders the levels of each category by them. The bag is given as
  // counts, or is empty for every row once.
  void fill(std::span<const uint32_t> counts, Random& random) {
    const size_t all = table.matrix.rows;
    const size_t n_drawn = all - std::ranges::count(counts, 0u);
    uint32_t* rows = rows_.resize(2 * n_drawn);
    Pair* pairs = pairs_.resize(2 * n_drawn);
    const Targets local = targets;
    size_t n = 0;
    const auto take = [&](size_t row) {
      const double drawn = counts.empty() ? 1 : counts[row];
      pairs[n] = {local.weights ? drawn * local.weights[row] : drawn,
                  local.values[row * local.outputs]};
      rows[n] = row;
      n += !local.weights || local.weights[row] > 0;
    };
    const auto is_drawn = [=](size_t row) { return counts.empty() || counts[row] > 0; };
    for (size_t begin = 0; begin < all; begin += kWord)
      each_bit(bits_where(begin, all, is_drawn), begin, take);
    rows_.resize(n);
    pairs_.resize(n);

    if (n == 0) throw std::invalid_argument("a bag holds no row of positive weight");
    if (settings.balance_classes) balance_classes();

    Double4 totals{};  // of two rows, as (weight, target, weight, target)
    Mask4 whole = ~Mask4{};
    const auto add = [&](Double4 two) {
      totals += two;
      whole &= equal(round_whole(two), two);
    };
    for (size_t i = 0; i + 1 < n; i += 2) add(load<Double4>(pairs + i));
    if (n % 2) add(Double4{pairs[n - 1].weight, 0, 0, 0});
    weight = totals[0] + totals[2];
    whole_weights = whole[0] && whole[2] && weight < 0x1p50;
    min_leaf_weight = settings.min_leaf_share * weight * (1 - 1e-12);  // rounding must not decide

    level_order.clear();
    out_of_fold.clear();
    const LevelOrderer orderer{targets, settings, {rows, n}, pairs, weight};
    for (size_t j = 0; j < columns.size(); ++j) {
      const uint32_t n_levels = table.n_levels[j];
      if (n_levels == 0) continue;
      if (orderer.run(table.columns[j], n_levels, level_order.extend(n_levels), columns[j], random))
        out_of_fold.push_back(j);
    }
  }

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
  std::vector<uint32_t> out_of_fold;  // the categories whose rows are ranked out of fold
  double weight = 0;
  double min_leaf_weight = 0;
  bool whole_weights = true;  // then sums of weights are exact

 private:
  void balance_classes() {
    const size_t outputs = targets.outputs;
    const auto label = [&](size_t i, size_t k) {
      return static_cast<size_t>(targets.values[rows_[i] * outputs + k]);
    };
    std::vector<double> totals(targets.width), n_present(outputs);
    double total = 0;
    for (size_t i = 0; i < size(); ++i) {
      total += pairs_[i].weight;
      for (size_t k = 0; k < outputs; ++k) {
        n_present[k] += totals[label(i, k)] == 0;
        totals[label(i, k)] += pairs_[i].weight;
      }
    }
    for (size_t i = 0; i < size(); ++i)
      for (size_t k = 0; k < outputs; ++k)
        pairs_[i].weight *= total / (n_present[k] * totals[label(i, k)]);
  }

  Buffer<Pair> pairs_;
  Buffer<uint32_t> rows_;
  std::vector<Buffer<uint8_t>> level_bytes_;
};

}  // namespace bagwood
