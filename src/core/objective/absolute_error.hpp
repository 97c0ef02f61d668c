// Absolute error. Leaves hold weighted medians, and each side keeps a running one in two heaps.
#pragma once

#include <queue>

#include "objective/regression.hpp"

namespace bagwood {

struct AbsoluteError : RegressionStats {
  static constexpr Traits kTraits{.name = "absolute_error",
                                  .keeps_inner_nodes = true,
                                  .pure_leaf_is_target = true,
                                  .two_rows_tie = true};
  using RegressionStats::RegressionStats;

  void prepare() {
    find_means();  // for the weight and range
    for (size_t k = 0; k < outputs; ++k) {
      origins[k] = median(k);
      offsets[k] = 0;
    }
    origin = origins[0];
    offset = 0;
    if (!pure) scale_residuals([](double y) { return std::abs(y); });
    cost_unit = range / outputs;
  }

  // Midway between the two middle values where they halve the weight exactly.
  double median(size_t k) {
    Pair* sorted = spare_pairs;
    for (uint32_t i = 0; i < n; ++i) sorted[i] = {raw_pairs[i].weight, target(i, k)};
    std::stable_sort(sorted, sorted + n, [](Pair a, Pair b) { return a.target < b.target; });
    const double slack = weight * 1e-14;
    double below = 0;
    for (size_t i = 0; i + 1 < n; ++i) {
      below += sorted[i].weight;
      if (2 * below > weight + slack) return sorted[i].target;
      if (2 * below >= weight - slack) return (sorted[i].target + sorted[i + 1].target) / 2;
    }
    return sorted[n - 1].target;
  }

  struct Heap {
    std::priority_queue<std::pair<double, double>> entries;  // value, weight
    double weight = 0, sum = 0;

    double top() const { return entries.top().first; }
    void push(double value, double w) {
      entries.emplace(value, w);
      weight += w;
      sum += w * value;
    }
    void move_top(Heap& other) {
      const auto [value, w] = entries.top();
      entries.pop();
      weight -= w;
      sum -= w * value;
      other.push(-value, w);
    }
  };

  // The median tops the low half. The high half is negated, so that its least value is on top.
  struct Median {
    Heap low, high;

    void add(double value, double w) {
      low.entries.empty() || value <= low.top() ? low.push(value, w) : high.push(-value, w);
      while (low.weight < high.weight && !high.entries.empty()) high.move_top(low);
      while (low.entries.size() > 1 && low.weight - 2 * low.entries.top().second >= high.weight)
        low.move_top(high);
    }
  };

  struct Side {
    const AbsoluteError& node;
    std::vector<Median> medians;  // by output
    double weight = 0;

    Side(const AbsoluteError& node, Buffer<double>&) : node(node), medians(node.outputs) {}
    void add(uint32_t i) {
      weight += node.raw_pairs[i].weight;
      for (size_t k = 0; k < medians.size(); ++k)
        medians[k].add(node.scaled[i * node.outputs + k], node.raw_pairs[i].weight);
    }
    double cost() const {
      double cost = 0;
      for (const auto& [low, high] : medians)
        cost += low.top() * (low.weight - high.weight) - low.sum - high.sum;
      return cost;
    }
    double gain(double other_cost) const { return node.cost - cost() - other_cost; }
    double value() const {
      const auto& [low, high] = medians[0];
      const bool even = low.weight - high.weight <= weight * 1e-14;
      return node.unscale(even ? (low.top() - high.top()) / 2 : low.top());
    }
  };
};

}  // namespace bagwood
