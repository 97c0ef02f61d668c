// Rounds of gradient boosting in one bag. All that lasts from one call to the next is the rows'
// scores, so Python can run a few rounds in every bag, and then decide whether to go on.
#pragma once

#include "grow/grow.hpp"
#include "objective/loss.hpp"

namespace bagwood {

struct Rounds {
  double rate;       // of each tree's values, as they are added to the scores
  double row_share;  // about so many of the bag's rows grow each tree
  uint64_t seed;
  size_t first, count;  // which rounds
};

class Booster {
 public:
  Booster(const Table& table, const FoldedRows& data, const Settings& settings, size_t threads,
          Progress& progress)
      : table_(table),
        data_(data),
        n_(data.y.size()),
        targets_{values_.resize(n_ * 2 * data.loss.span), 2 * data.loss.span, data.loss.width,
                 weights_.resize(n_)},
        grower_(table, targets_, settings, threads, progress),
        progress_(progress) {}

  // Adds the rounds' trees to `scores`, for all rows. Calls keep(round, tree) with each.
  // Returns the weighted loss of the rows that are out of the bag.
  template <class Keep>
  double run(size_t bag, const Rounds& rounds, double* scores, Keep keep) {
    const uint64_t seed = Random(rounds.seed, bag).next();
    for (size_t k = 0; k < rounds.count; ++k) {
      progress_.check();
      draw_rows(bag, rounds, scores, Random(seed, rounds.first + k));
      grower_.grow({seed, rounds.first + k, 1, nullptr, {}}, 0, tree_);
      add_tree(rounds.rate, scores);
      keep(k, tree_);
    }
    double loss = 0;
    for (size_t i = 0; i < n_; ++i)
      if (data_.fold[i] == bag)
        loss += data_.weights[i] * data_.loss(scores + i * targets_.width, data_.y[i], &values_[0]);
    return loss;
  }

 private:
  static constexpr double kFocus = 0.7;  // the part of a row's chance that goes by its error

  // Sets the next tree's targets and weights. A row is likelier to be drawn the more it has left
  // to teach, and its weight is divided by its chance, so that sums stay unbiased.
  void draw_rows(size_t bag, const Rounds& rounds, const double* scores, Random random) {
    const Loss loss = data_.loss;
    double total = 0, rows = 0;
    for (size_t i = 0; i < n_; ++i) {
      weights_[i] = 0;
      if (data_.fold[i] == bag) continue;
      double* own = &values_[i * 2 * loss.span];
      loss(scores + i * loss.width, data_.y[i], own);
      total += weights_[i] = std::abs(own[loss.width == 1 ? 0 : size_t(data_.y[i])]) + 1e-100;
      ++rows;
    }
    const double even = rounds.row_share * (1 - kFocus),
                 per_error = rounds.row_share * kFocus * rows / total;
    const auto draw = [&](double least) {
      bool any = false;
      for (size_t i = 0; i < n_; ++i) {
        const double chance = std::min(std::max(even + per_error * weights_[i], least), 1.0);
        const bool drawn = (data_.fold[i] != bag) & (random.uniform() < chance);
        weights_[i] = drawn * (data_.weights[i] / chance), any |= drawn;
      }
      return any;
    };
    if (!draw(0)) draw(1);
  }

  // Sends all rows down the tree a node at a time, which reads only the cells that it tests.
  void add_tree(double rate, double* scores) {
    struct Visit {
      const Node* node;
      uint32_t *rows, *spare;
      size_t size;
    };
    const size_t width = targets_.width;
    const Matrix matrix = table_.matrix;
    uint32_t* all = rows_.resize(2 * n_);
    std::iota(all, all + n_, 0);
    for (std::vector<Visit> stack{{&tree_.nodes[0], all, all + n_, n_}}; !stack.empty();) {
      const auto [at, rows, spare, size] = stack.back();
      const Node node = *at;
      stack.pop_back();
      if (node.is_leaf()) {
        const double* value =
            width == 1 ? &node.threshold : &tree_.values[size_t(-1 - node.threshold) * width];
        for (uint32_t row : std::span(rows, size))
          add_scaled(scores + row * width, rate, value, width);
        continue;
      }
      size_t left = 0, right = size;
      const auto divide = [&, rows = rows, spare = spare, size = size](auto goes_right) {
        for (uint32_t row : std::span(rows, size)) {
          const bool side = goes_right(row);
          spare[left] = spare[right - 1] = row;
          left += !side, right -= side;
        }
      };
      const uint32_t j = node.column();
      const auto side_of = [=](double x) {
        return node.test << 1 >> ((x >= node.threshold) + 2 * !(x < kUnseen)) & 1;  // see child()
      };
      if (table_.n_levels[j]) {
        const Column column = table_.columns[j];
        const int32_t* order =
            &tree_
                 .level_order[std::accumulate(&table_.n_levels[0], &table_.n_levels[j], size_t{0})];
        sides_.clear();  // by rank
        if (column.has_missing) sides_.push_back(side_of(NAN));
        for (int32_t place : std::span(order, table_.n_levels[j]))
          sides_.push_back(side_of(place < 0 ? kUnseen : place));
        divide([=, sides = sides_.data()](uint32_t row) { return sides[column.rank(row)]; });
      } else if (matrix.sparse()) {
        divide([=](uint32_t row) { return side_of(matrix.at(row, j)); });
      } else {
        matrix.typed([&](auto* x) {
          x += j * matrix.column_step;
          divide([=](uint32_t row) { return side_of(x[row * matrix.row_step]); });
        });
      }
      stack.push_back({at + node.left, spare, rows, left});
      stack.push_back({at + node.left + 1, spare + left, rows + left, size - left});
    }
  }

  const Table& table_;
  const FoldedRows& data_;
  const size_t n_;
  Buffer<double> values_, weights_;
  const Targets targets_;
  TreeGrower grower_;
  Progress& progress_;
  TreeArrays tree_;
  Buffer<uint32_t> rows_;
  Buffer<uint8_t> sides_;
};

// The same rounds in each bag, side by side on threads. `scores` is by bag, row and score, and
// `losses` gets each bag's out-of-bag loss. Returns the trees, bag by bag.
inline TreeArrays boost(const Table& table, const FoldedRows& data, const Settings& settings,
                        const Rounds& rounds, double* scores, std::span<double> losses,
                        size_t threads, Progress& progress) {
  const size_t bags = losses.size(), size = data.y.size() * data.loss.width;
  std::vector<std::unique_ptr<Booster>> boosters(std::min(bags, threads));
  Collector collector(bags * rounds.count);
  parallel_for(bags, boosters.size(), progress, [&](size_t bag, size_t worker) {
    if (!boosters[worker])
      boosters[worker] =
          std::make_unique<Booster>(table, data, settings, threads / boosters.size(), progress);
    losses[bag] = boosters[worker]->run(
        bag, rounds, scores + bag * size,
        [&](size_t k, TreeArrays& tree) { collector.add(bag * rounds.count + k, tree); });
  });
  return std::move(collector.all);
}

}  // namespace bagwood
