// Each tree orders the levels of a category once, by its own rows, and then cuts that order like a
// number. Ordering them in every node overfits, and ordering them by all rows would leak into the
// out-of-bag estimates.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "data/settings.hpp"
#include "data/table.hpp"

namespace bagwood {

struct LevelOrderer {
  static constexpr size_t kFewLevels = 32;  // up to so many are never ranked out of fold

  const Targets& targets;
  const Settings& settings;
  std::span<const uint32_t> rows;
  const Pair* pairs;
  double weight;  // of all the rows

  // Writes each level's place into `order` (-1 if no row has it), and each row's new rank into
  // `ranked`. Returns whether rows were ranked out of fold, and so not by their level's place.
  bool run(const Column& source, uint32_t n_levels, int32_t* order, const Column& ranked,
           Random& random) const {
    const uint32_t first = source.has_missing, n_ranks = n_levels + first;
    std::vector<uint32_t> counts(n_ranks), present;
    for (uint32_t row : rows) ++counts[source.rank(row)];
    for (uint32_t rank = first; rank < n_ranks; ++rank)
      if (counts[rank]) present.push_back(rank);

    // In a forest, half the trees take a random order, for variety. All do where many rows have a
    // level to themselves, since an order by target would just tell the tree their targets.
    const size_t alone = std::count(counts.begin() + first, counts.end(), 1u);
    const bool shuffled = settings.shuffle_levels && (random.below(2) || alone > rows.size() / 10);
    const bool by_fold = !settings.shuffle_levels && present.size() > kFewLevels &&
                         present.size() * kCommonLevelRows > rows.size();
    std::vector<double> direction, scores;
    if (shuffled) {
      for (size_t i = present.size(); i > 1; --i)
        std::swap(present[i - 1], present[random.below(i)]);
    } else if (present.size() > 2) {
      scores = level_scores(source, n_ranks, prior(by_fold), direction, random);
      std::ranges::stable_sort(present, {}, [&](uint32_t rank) { return scores[rank]; });
    }

    std::fill_n(order, n_levels, -1);
    std::vector<uint32_t> new_rank(n_ranks);
    for (uint32_t place = 0; place < present.size(); ++place) {
      order[present[place] - first] = place;
      new_rank[present[place]] = place + first;
    }
    if (by_fold) {
      std::vector<double> ascending;
      for (uint32_t rank : present) ascending.push_back(scores[rank]);
      if (rank_out_of_fold(source, n_ranks, direction, ascending, ranked, random)) return true;
    }
    ranked.write([&, source](auto set) {
      for (uint32_t row : rows) set(row, new_rank[source.rank(row)]);
    });
    return false;
  }

 private:
  static constexpr size_t kFolds = 5, kCommonLevelRows = 200;

  // The weight of the overall mean in each level's score: that of 20 rows. Weights have no unit,
  // so the lightest row counts as one. Rare levels need more, and take the mean row.
  double prior(bool by_fold) const {
    constexpr double kShrinkRows = 20;
    if (by_fold) return kShrinkRows * weight / rows.size();
    const std::span<const Pair> all(pairs, rows.size());
    return kShrinkRows * (targets.weights ? std::ranges::min(all, {}, &Pair::weight).weight : 1);
  }

  // Calls use(k, y) for the nonzero entries of row i's target, one-hot for classes.
  template <class Use>
  void each_entry(size_t i, Use use) const {
    const size_t outputs = targets.outputs;
    for (size_t k = 0; k < std::min(outputs, targets.width); ++k) {
      const double y = targets.values[rows[i] * outputs + k];
      settings.traits.classifies ? use(static_cast<size_t>(y), 1)
                                 : use(k, y - targets.values[rows[0] * outputs + k]);
    }
  }

  // Adds row i's weight, and its weighted target along the direction.
  void add(Pair& sum, size_t i, const std::vector<double>& direction) const {
    const double w = pairs[i].weight;
    sum.weight += w;
    each_entry(i, [&](size_t k, double y) { sum.target += w * y * direction[k]; });
  }

  // Each level's mean target, less the overall mean and shrunk towards 0. Several classes or
  // outputs are projected on one direction: a random one in a forest, where variety pays, and
  // otherwise the one along which levels differ most, by power iteration.
  std::vector<double> level_scores(const Column& column, uint32_t n_ranks, double prior,
                                   std::vector<double>& direction, Random& random) const {
    const bool one_way = targets.width <= (settings.traits.classifies ? 2 : 1);
    std::vector<double> scores(n_ranks), next(targets.width);
    direction.assign(targets.width, 0);
    if (!one_way)
      for (double& component : direction) component = random.uniform() - 0.5;
    direction.back() = one_way ? 1 : direction.back();

    for (int rounds = one_way || settings.shuffle_levels ? 1 : 8;;) {
      std::vector<Pair> levels(n_ranks);
      for (size_t i = 0; i < rows.size(); ++i) add(levels[column.rank(rows[i])], i, direction);
      double mean = 0, centre = 0;
      for (Pair level : levels) mean += level.target / weight;
      for (uint32_t r = 0; r < n_ranks; ++r) {
        scores[r] = (levels[r].target - mean * levels[r].weight) / (levels[r].weight + prior);
        centre += scores[r] * levels[r].weight / weight;
      }
      if (--rounds == 0) return scores;

      std::ranges::fill(next, 0);
      for (size_t i = 0; i < rows.size(); ++i) {
        const double share = pairs[i].weight / weight * (scores[column.rank(rows[i])] - centre);
        each_entry(i, [&](size_t k, double y) { next[k] += share * y; });
      }
      double length = 0;
      for (double component : next) length = std::max(length, std::abs(component));
      if (length == 0) return scores;
      for (size_t k = 0; k < next.size(); ++k) direction[k] = next[k] / length;
    }
  }

  // A rare level's score is mostly its own rows' targets, and the tree would split on little else.
  // So each row takes the place that its level would have without the rows of its own fold. Cuts
  // are then judged as they would fare on new rows, and still part the levels into two sets.
  // Returns false, and writes nothing, where the levels explain nearly as much out of fold as in
  // it.
  bool rank_out_of_fold(const Column& source, uint32_t n_ranks,
                        const std::vector<double>& direction, const std::vector<double>& ascending,
                        const Column& ranked, Random& random) const {
    std::vector<Pair> sums(size_t{n_ranks} * kFolds);
    std::vector<uint32_t> cell_of(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      cell_of[i] = source.rank(rows[i]) * kFolds + random.below(kFolds);
      add(sums[cell_of[i]], i, direction);
    }
    double mean = 0;
    for (Pair sum : sums) mean += sum.target / weight;

    const double shrink = prior(true) * (kFolds - 1) / kFolds;  // for scores of the same scale
    std::vector<uint32_t> rank_of(sums.size());
    double in_fold = 0, out_of_fold = 0;  // covariances of the targets with their level's mean
    for (size_t cell = source.has_missing * kFolds; cell < sums.size(); ++cell) {
      const Pair fold = sums[cell];
      if (fold.weight == 0) continue;
      Pair others{};
      for (size_t k = cell - cell % kFolds, end = k + kFolds; k < end; ++k)
        if (k != cell) {
          others.weight += sums[k].weight;
          others.target += sums[k].target;
        }
      const double fold_excess = fold.target - mean * fold.weight;
      const double excess = others.target - mean * others.weight;
      in_fold += fold_excess * (fold_excess + excess) / (fold.weight + others.weight);
      if (others.weight > 0) out_of_fold += fold_excess * excess / others.weight;

      const double score = excess / (others.weight + shrink);
      auto nearest = std::lower_bound(ascending.begin(), ascending.end() - 1, score);
      if (nearest != ascending.begin() && score - nearest[-1] < *nearest - score) --nearest;
      rank_of[cell] = nearest - ascending.begin() + source.has_missing;
    }
    if (out_of_fold > 0.9 * in_fold) return false;
    ranked.write([&](auto set) {
      for (size_t i = 0; i < rows.size(); ++i) set(rows[i], rank_of[cell_of[i]]);
    });
    return true;
  }
};

}  // namespace bagwood
