// Rounds of gradient boosting in one bag. All that lasts from one call to the next is the rows'
// scores, so Python can run a few rounds in every bag, and then decide whether to go on.
#pragma once

#include "grow/grow.hpp"
#include "grow/router.hpp"
#include "objective/loss.hpp"

namespace bagwood {

struct Rounds {
  double rate;       // the learning rate
  double row_share;  // about this share of the bag's rows grows each tree
  uint64_t seed;
  size_t first, count;  // which rounds
};

class Booster {
 public:
  Booster(const Table& table, const FoldedRows& data, const Settings& settings, size_t threads,
          Progress& progress)
      : data_(data),
        n_(data.y.size()),
        targets_{derivatives_.resize(n_ * 2 * data.loss.span), 2 * data.loss.span, data.loss.width,
                 weights_.resize(n_)},
        grower_(table, targets_, settings, threads, progress),
        router_(table),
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
        loss += data_.weights[i] *
                data_.loss(scores + i * targets_.width, data_.y[i], &derivatives_[0]);
    return loss;
  }

 private:
  static constexpr double kGradientShare = 0.7;  // the share of the draws that go by gradient

  // Sets the next tree's targets and weights. A row with a larger gradient is likelier
  // to be drawn, and its weight is divided by its chance, so that sums stay unbiased.
  void draw_rows(size_t bag, const Rounds& rounds, const double* scores, Random random) {
    const Loss loss = data_.loss;
    double total = 0, rows = 0;
    for (size_t i = 0; i < n_; ++i) {
      weights_[i] = 0;
      if (data_.fold[i] == bag) continue;
      double* gradients = &derivatives_[i * 2 * loss.span];
      loss(scores + i * loss.width, data_.y[i], gradients);
      weights_[i] = std::abs(gradients[loss.width == 1 ? 0 : size_t(data_.y[i])]) + 1e-100;
      total += weights_[i];
      ++rows;
    }
    const double even = rounds.row_share * (1 - kGradientShare);
    const double per_gradient = rounds.row_share * kGradientShare * rows / total;
    const auto draw = [&](double least_chance) {
      bool any = false;
      for (size_t i = 0; i < n_; ++i) {
        const double chance =
            std::min(std::max(even + per_gradient * weights_[i], least_chance), 1.0);
        const bool drawn = (data_.fold[i] != bag) & (random.uniform() < chance);
        weights_[i] = drawn * (data_.weights[i] / chance);
        any |= drawn;
      }
      return any;
    };
    if (!draw(0)) draw(1);  // if no row was drawn, all are
  }

  void add_tree(double rate, double* scores) {
    const size_t width = targets_.width;
    router_.run(&tree_.nodes[0], tree_.level_order.data(), 0, n_,
                [&](const Node leaf, std::span<const uint32_t> rows) {
                  const double* value = width == 1
                                            ? &leaf.threshold
                                            : &tree_.values[size_t(-1 - leaf.threshold) * width];
                  for (uint32_t row : rows) add_scaled(scores + row * width, rate, value, width);
                });
  }

  const FoldedRows& data_;
  const size_t n_;
  Buffer<double> derivatives_, weights_;
  const Targets targets_;
  TreeGrower grower_;
  Router router_;
  Progress& progress_;
  TreeArrays tree_;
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
