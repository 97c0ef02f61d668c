// What survival forests need once they are grown: their leaves' and rows' curves, and Harrell's C.
#pragma once

#include <numeric>
#include <unordered_map>

#include "analysis/quantiles.hpp"
#include "base/vectors.hpp"

namespace bagwood {

// The training rows. A key is twice the rank of a row's time, plus 1 if it is censored.
struct Outcomes {
  std::span<const uint32_t> latest_first;  // the rows, by falling key
  const uint32_t* keys;
  const double* weights;  // or null
};

struct Step {
  uint32_t leaf, time;
  double hazard;
};

// One tree's steps by leaf and time, from the rows' counts in its bag and their leaves.
// Each leaf's number of steps is added to `step_count`.
inline std::vector<Step> find_steps(const Outcomes& rows, std::span<const uint32_t> counts,
                                    const int32_t* leaves, std::span<uint32_t> step_count) {
  struct Leaf {
    double at_risk = 0, events = 0;
    uint32_t key = 1, step = 0;  // of its earliest event so far
  };
  std::vector<Leaf> by_node(step_count.size());
  std::vector<Step> found;
  for (uint32_t row : rows.latest_first) {
    const double weight = counts[row] * (rows.weights ? rows.weights[row] : 1);
    if (weight == 0) continue;
    const uint32_t node = leaves[row], key = rows.keys[row];
    Leaf& leaf = by_node.at(node);
    leaf.at_risk += weight;
    if (key % 2) continue;
    if (key != leaf.key) {
      leaf.events = 0;
      leaf.key = key;
      leaf.step = found.size();
      ++step_count[node];
      found.push_back({node, key / 2, 0});
    }
    found[leaf.step].hazard = (leaf.events += weight) / leaf.at_risk;
  }
  std::vector<uint32_t> ends(step_count.size());
  std::partial_sum(step_count.begin(), step_count.end(), ends.begin());
  std::vector<Step> sorted(found.size());
  for (const Step& step : found) sorted[--ends[step.leaf]] = step;
  return sorted;
}

// The steps of all leaves, as in engine/curves.py.
struct LeafSteps {
  const uint32_t* time_of;
  const double* hazards;
  const uint32_t* place_of_time;  // the first wanted time that is no earlier, or their count
};

// Each row's mean over its leaves, at `width` ascending times: of the Kaplan-Meier estimates of
// survival, or else of the Nelson-Aalen estimates of cumulative hazard.
inline void mean_curves(const RowLeaves& row_leaves, const LeafSteps& steps, bool survival,
                        size_t width, double* curves, size_t threads, Progress& progress) {
  const auto add_steps = [&](int64_t node, double* rises) {
    double alive = 1;
    for (int64_t i = row_leaves.node_first[node]; i < row_leaves.node_first[node + 1]; ++i) {
      rises[steps.place_of_time[steps.time_of[i]]] += alive * steps.hazards[i];
      if (survival) alive *= 1 - steps.hazards[i];
    }
  };
  // A leaf with more steps than there are times is added up once, for all its rows.
  const auto is_long = [&](int64_t node) {
    return row_leaves.node_first[node + 1] - row_leaves.node_first[node] > int64_t(width + 16);
  };
  std::vector<std::unordered_map<int64_t, std::vector<double>>> long_leaves(row_leaves.trees);
  const size_t trees_at_once = 10'000 / (row_leaves.rows + 1) + 1;
  parallel_ranges(row_leaves.trees, trees_at_once, threads, progress,
                  [&](size_t begin, size_t end, size_t) {
                    for (size_t tree = begin; tree < end; ++tree)
                      for (size_t row = 0; row < row_leaves.rows; ++row) {
                        const int64_t node = row_leaves.node(tree, row);
                        if (node < 0) throw std::invalid_argument("a row has no leaf");
                        if (!is_long(node)) continue;
                        const auto [leaf, is_new] = long_leaves[tree].try_emplace(node, width + 1);
                        if (is_new) add_steps(node, leaf->second.data());
                      }
                  });

  parallel_ranges(row_leaves.rows, 16, threads, progress, [&](size_t begin, size_t end, size_t) {
    std::vector<double> rises(width + 1);
    for (size_t row = begin; row < end; ++row) {
      for (size_t tree = 0; tree < row_leaves.trees; ++tree) {
        const int64_t node = row_leaves.node(tree, row);
        if (is_long(node))
          add_scaled(rises.data(), 1, long_leaves[tree].at(node).data(), width);
        else
          add_steps(node, rises.data());
      }
      double sum = 0;
      for (size_t k = 0; k < width; ++k) {
        const double mean = (sum += std::exchange(rises[k], 0)) / row_leaves.trees;
        curves[row * width + k] = survival ? std::max(1 - mean, 0.0) : mean;
      }
    }
  });
}

// Weights by rank, with sums below any rank in O(log ranks): a Fenwick tree.
class RankSums {
 public:
  explicit RankSums(size_t ranks) : weights_(ranks), sums_(ranks + 1) {}

  void add(size_t rank, double weight) {
    weights_[rank] += weight;
    total += weight;
    for (++rank; rank < sums_.size(); rank += rank & -rank) sums_[rank] += weight;
  }
  // The rank's own weight counts half.
  double below(size_t rank) const {
    double sum = weights_[rank] / 2;
    for (; rank > 0; rank &= rank - 1) sum += sums_[rank];
    return sum;
  }

  double total = 0;

 private:
  std::vector<double> weights_, sums_;
};

// Two rows are comparable if one has its event first, and concordant if that one has the higher
// risk. Equal risks count half. This gives each row the weight of the rows with which it is either.
// Rows ascend by their keys.
inline void count_pairs(std::span<const uint32_t> keys, const uint32_t* risk_ranks,
                        const double* weights, double* comparable, double* concordant) {
  const size_t n = keys.size();
  RankSums earlier(n), later(n);
  for (size_t i = 0, added = 0; i < n; ++i) {
    for (; keys[added] < keys[i]; ++added)
      if (keys[added] % 2 == 0) earlier.add(risk_ranks[added], weights[added]);
    comparable[i] = earlier.total;
    concordant[i] = earlier.total - earlier.below(risk_ranks[i]);
  }
  for (size_t i = n, added = n; i-- > 0;) {
    if (keys[i] % 2) continue;
    for (; keys[added - 1] > keys[i]; --added) later.add(risk_ranks[added - 1], weights[added - 1]);
    comparable[i] += later.total;
    concordant[i] += later.below(risk_ranks[i]);
  }
}

}  // namespace bagwood
