// The criteria, each as one side of a cut to which rows are added by their position in the node.
// A cut's gain is base(node) - left.cost() - right.cost().
#pragma once

#include <array>
#include <cmath>
#include <queue>

#include "objective/node_stats.hpp"

namespace bagwood {

// Squared error of one output. Residuals sum to zero in the node, so only their sum matters.
struct MomentSide {
  double weight = 0, sum = 0;

  static double base(const NodeStats&) { return 0; }
  void clear(const NodeStats&) { weight = sum = 0; }
  void fill(const NodeStats& node) { weight = node.weight, sum = 0; }
  void add(const NodeStats& node, uint32_t i, double sign = 1) {
    weight += sign * node.pairs[i].weight;
    sum += sign * node.pairs[i].target;
  }
  double cost() const { return -sum * sum / weight; }
  double value(const NodeStats& node) const { return node.unscale(sum / weight); }
};

// x log x. Whole weights are the rule, and they are looked up.
inline const auto kWholeXLogX = [] {
  std::array<double, 2048> table;
  for (size_t x = 0; x < table.size(); ++x) table[x] = x * ln(static_cast<double>(x));
  return table;
}();

inline double x_log_x(double x, bool whole) {
  if (whole && x < kWholeXLogX.size()) return kWholeXLogX[static_cast<int32_t>(x)];
  return x > 0 ? x * ln(x) : 0;
}

// Gini or entropy, updated in constant time however many classes there are.
template <Form form>
struct ClassSide {
  double weight = 0;
  double mixture = 0;  // Gini: the weight of ordered pairs of unlike rows. Entropy: sum of terms
  double* counts = nullptr;
  double* terms = nullptr;  // count x log count
  double outputs = 1;
  bool whole = false;

  static double base(const NodeStats& node) { return node.cost; }
  static size_t room(const NodeStats& node) { return 2 * node.n_classes + 8; }
  ClassSide(const NodeStats& node, double* room)
      : counts(room),
        terms(room + node.n_classes + 4),
        outputs(node.outputs),
        whole(node.sample.whole_weights) {}

  void clear(const NodeStats& node) {
    weight = mixture = 0;
    std::fill_n(counts, form == Form::gini ? node.n_classes : room(node), 0);
  }
  template <class Count>
  void assign(const NodeStats& node, double total, Count count) {
    weight = total, mixture = 0;
    for (uint32_t c = 0; c < node.n_classes; ++c) {
      const double x = counts[c] = count(c);
      mixture += form == Form::gini ? x * (total - x) : (terms[c] = x_log_x(x, whole));
    }
  }
  void fill(const NodeStats& node) {
    assign(node, node.weight, [&](uint32_t c) { return node.totals[c]; });
  }
  void add(const NodeStats& node, uint32_t i, double sign = 1) {
    const double w = sign * node.pairs[i].weight;
    const auto add_class = [&](uint32_t c) {
      const double before = counts[c];
      counts[c] = before + w;
      if constexpr (form == Form::gini) {
        mixture += 2 * w * (weight - before);
      } else {
        const double term = x_log_x(before + w, whole);
        mixture += term - std::exchange(terms[c], term);
      }
    };
    add_class(node.classes[i]);
    for (size_t k = 1; k < node.outputs; ++k) add_class(node.classes[k * node.n + i]);
    weight += w;
  }
  double cost() const {
    return form == Form::gini ? mixture / weight : outputs * x_log_x(weight, whole) - mixture;
  }
  double value(const NodeStats&) const { return counts[1] / weight; }
};

// Squared error of several outputs, or Poisson deviance.
template <Form form>
struct VectorSide {
  double weight = 0;
  std::span<double> sums;

  static double base(const NodeStats& node) {
    double cost = 0;
    for (size_t k = 0; form == Form::poisson && k < node.outputs; ++k) {
      const double mean = (node.origin[k] + node.offset[k]) / node.range;
      cost -= node.weight * mean * ln(mean);
    }
    return cost;
  }
  static size_t room(const NodeStats& node) { return node.outputs; }
  VectorSide(const NodeStats& node, double* room) : sums(room, node.outputs) {}

  void clear(const NodeStats&) {
    weight = 0;
    std::ranges::fill(sums, 0);
  }
  void add(const NodeStats& node, uint32_t i) {
    const double w = node.pairs[i].weight;
    weight += w;
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += w * node.targets[i * sums.size() + k];
  }
  double cost() const {
    double cost = 0;
    for (double sum : sums) {
      if (form == Form::poisson && sum <= 0) return kInfinity;  // a mean of 0 is not allowed
      cost -= sum * (form == Form::poisson ? ln(sum / weight) : sum / weight);
    }
    return cost;
  }
  double value(const NodeStats& node) const { return sums[0] / weight * node.range; }
};

// Absolute error, with a running weighted median of each output.
class MedianSide {
 public:
  double weight = 0;

  static double base(const NodeStats& node) { return node.cost; }
  void clear(const NodeStats& node) {
    weight = 0;
    medians_.assign(node.outputs, {});
  }
  void add(const NodeStats& node, uint32_t i) {
    weight += node.pairs[i].weight;
    for (size_t k = 0; k < medians_.size(); ++k)
      medians_[k].add(node.targets[i * node.outputs + k], node.pairs[i].weight);
  }
  double cost() const {
    double cost = 0;
    for (const auto& [low, high] : medians_)
      cost += low.top() * (low.weight - high.weight) - low.sum - high.sum;
    return cost;
  }
  double value(const NodeStats& node) const {
    const auto& [low, high] = medians_[0];
    const bool even = low.weight - high.weight <= weight * 1e-14;
    return node.unscale(even ? (low.top() - high.top()) / 2 : low.top());
  }

 private:
  struct Heap {
    std::priority_queue<std::pair<double, double>> entries;  // value, weight
    double weight = 0, sum = 0;

    double top() const { return entries.top().first; }
    void push(double value, double w) {
      entries.emplace(value, w);
      weight += w, sum += w * value;
    }
    void move_top(Heap& other) {
      const auto [value, w] = entries.top();
      entries.pop();
      weight -= w, sum -= w * value;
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

  std::vector<Median> medians_;
};

}  // namespace bagwood
