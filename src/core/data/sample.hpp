// What one tree learns from: its bag's rows with their weights, and the ranked columns.
#pragma once

#include <cmath>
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

  // Takes the rows of a bag, given as counts, and orders the levels of each category by them.
  void fill(std::span<const uint32_t> counts, Random& random) {
    const size_t room = 2 * (counts.size() - std::ranges::count(counts, 0u)) + 1;
    rows_.reserve(room), pairs_.reserve(room);
    Pair* pairs = pairs_.data();
    uint32_t* rows = rows_.data();
    const Targets own = targets;
    size_t n = 0;
    for (uint32_t row = 0; row < counts.size(); ++row) {
      const double row_weight = counts[row] * (own.weights ? own.weights[row] : 1);
      pairs[n] = {row_weight, own.values[row * own.outputs]};
      rows[n] = row;
      n += row_weight > 0;
    }
    rows_.resize(n), pairs_.resize(n);

    if (n == 0) throw std::invalid_argument("a bag holds no row of positive weight");
    if (settings.balance_classes) balance_classes();

    double total = 0, other = 0;  // rows take turns, so that neither sum waits for itself
    bool whole = true;
    for (size_t i = 0; i < n; ++i) {
      total = std::exchange(other, total + pairs[i].weight);
      whole &= round_whole(pairs[i].weight) == pairs[i].weight;
    }
    weight = total + other;
    whole_weights = whole && weight < 0x1p50;
    min_leaf_weight = settings.min_leaf_share * weight * (1 - 1e-12);  // rounding must not decide

    level_order.clear();
    for (size_t j = 0; j < columns.size(); ++j)
      if (table.n_levels[j]) order_levels(j, random);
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

  // The codes of these rows side by side, in `room` unless they already are.
  const uint8_t* gather_codes(const Column& column, std::span<const uint32_t> rows,
                              Buffer<uint8_t>& room) const {
    const uint8_t* codes = column.codes;
    if (rows.size() == table.matrix.rows) return codes;  // a root, whose rows are in order
    uint8_t* to = room.resize(rows.size());
#pragma GCC unroll 8
    for (size_t i = 0; i < rows.size(); ++i) to[i] = codes[rows[i]];
    return to;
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

  // Levels are ordered once a tree, by its own rows: ordering them in every node overfits, and
  // ordering them by all rows would leak into the out-of-bag estimates. After this a category
  // is one more ranked column.
  void order_levels(uint32_t j, Random& random) {
    const Column& source = table.columns[j];
    const uint32_t first = source.has_missing, n_ranks = table.n_levels[j] + first;
    std::vector<uint32_t> counts(n_ranks), present;
    for (uint32_t row : rows_) ++counts[source.rank(row)];
    for (uint32_t rank = first; rank < n_ranks; ++rank)
      if (counts[rank]) present.push_back(rank);

    // Where many rows have a level to themselves, an order by target would just tell the tree their
    // targets, and it would split on little else.
    const size_t alone = std::count(counts.begin() + first, counts.end(), 1u);
    if (settings.shuffle_levels && (random.below(2) || alone > size() / 10)) {
      for (size_t i = present.size(); i > 1; --i)
        std::swap(present[i - 1], present[random.below(i)]);
    } else if (present.size() > 2) {
      const std::vector<double> scores = level_scores(source, n_ranks, random);
      std::ranges::stable_sort(present, {}, [&](uint32_t rank) { return scores[rank]; });
    }

    int32_t* order = level_order.extend(table.n_levels[j]);
    std::fill_n(order, table.n_levels[j], -1);
    std::vector<uint32_t> new_rank(n_ranks);
    for (uint32_t place = 0; place < present.size(); ++place) {
      order[present[place] - first] = place;
      new_rank[present[place]] = place + first;
    }
    columns[j].write([&, source](auto set) {
      for (uint32_t row : rows_) set(row, new_rank[source.rank(row)]);
    });
  }

  // Each level's mean target, shrunk towards the overall mean. Several classes or outputs are
  // projected on one direction: a random one in a forest, where variety pays, and otherwise the
  // one along which levels differ most, by power iteration.
  std::vector<double> level_scores(const Column& column, uint32_t n_ranks, Random& random) const {
    constexpr double kShrinkRows = 20;
    const size_t outputs = targets.outputs;
    const bool classes = settings.traits.classifies;
    // Calls use(k, y) for the nonzero entries of a row's target, one-hot for classes.
    const auto each_entry = [&](size_t row, auto use) {
      for (size_t k = 0; k < std::min(outputs, targets.width); ++k) {
        const double y = targets.values[row * outputs + k];
        classes ? use(static_cast<size_t>(y), 1)
                : use(k, y - targets.values[rows_[0] * outputs + k]);
      }
    };
    // Weights have no unit, so the lightest row counts as one.
    const double prior =
        kShrinkRows * (targets.weights ? std::ranges::min(pairs_, {}, &Pair::weight).weight : 1);

    const bool one_way = targets.width <= (classes ? 2 : 1);
    std::vector<double> direction(targets.width), scores(n_ranks);
    if (!one_way)
      for (double& component : direction) component = random.uniform() - 0.5;
    direction.back() = one_way ? 1 : direction.back();

    for (int rounds = one_way || settings.shuffle_levels ? 1 : 8;;) {
      std::vector<Pair> levels(n_ranks);
      for (size_t i = 0; i < size(); ++i) {
        Pair& level = levels[column.rank(rows_[i])];
        const double w = pairs_[i].weight;
        level.weight += w;
        each_entry(rows_[i], [&](size_t k, double y) { level.target += w * y * direction[k]; });
      }
      double mean = 0, centre = 0;
      for (Pair level : levels) mean += level.target / weight;
      for (uint32_t r = 0; r < n_ranks; ++r) {
        scores[r] = (levels[r].target - mean * levels[r].weight) / (levels[r].weight + prior);
        centre += scores[r] * levels[r].weight / weight;
      }
      if (--rounds == 0) return scores;

      std::ranges::fill(direction, 0);
      for (size_t i = 0; i < size(); ++i) {
        const double share = pairs_[i].weight / weight * (scores[column.rank(rows_[i])] - centre);
        each_entry(rows_[i], [&](size_t k, double y) { direction[k] += share * y; });
      }
      double length = 0;
      for (double component : direction) length = std::max(length, std::abs(component));
      if (length == 0) return scores;
      for (double& component : direction) component /= length;
    }
  }

  Buffer<Pair> pairs_;
  Buffer<uint32_t> rows_;
  std::vector<Buffer<uint8_t>> level_bytes_;
};

}  // namespace bagwood
