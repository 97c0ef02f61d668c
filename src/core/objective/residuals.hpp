// Sums::residuals: squared error of one output, which is also Gini on two classes coded 0 and 1.
// Residuals sum to zero, so a left side of weight w and sum S, out of W, gains S² W / (w (W - w)).
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

// Centres and scales these targets into the node's pairs, and sets all but its cost_unit.
// A vector holds two rows, as (weight, target, weight, target).
inline void prepare_residuals(NodeStats& node, const Pair* source) {
  const size_t n = node.n, even = n / 2 * 2;
  const double first = source[0].target;
  const Double4 start{0, first, 0, first};
  const auto weights = [](Double4 x) { return evens(splat(1), x); };
  const auto two = [=](size_t i) { return load<Double4>(source + i) - start; };
  // The last vector is padded with weight 0 (all of it if n is even), to avoid a branch.
  const Double4 last =
      keep(Mask4{-int64_t(n % 2), -1, 0, -1}, load_twice(source + (n - 1)) - start);

  Double4 sums{}, low{}, high{};
  const auto take = [&](Double4 x) {
    sums += x * weights(x);
    low = min(low, x);
    high = max(high, x);
  };
  for (size_t i = 0; i < even; i += 2) take(two(i));
  take(last);
  const double least = std::min(low[1], low[3]), most = std::max(high[1], high[3]);
  node.sums = Sums::residuals;
  node.weight = sums[0] + sums[2];
  node.origin = first;
  node.offset = node.cost = 0;
  node.pure = most - least == 0;
  if (node.pure) return;

  node.range = std::max(most - least, std::numeric_limits<double>::min());
  const double mean = node.offset = (sums[1] + sums[3]) / node.weight, inverse = 1 / node.range;
  node.highest = (most - mean) * inverse;
  node.lowest = (least - mean) * inverse;
  const Double4 centre{0, mean, 0, mean}, scale{1, inverse, 1, inverse};
  Double4 squares{};
  const auto weigh = [&](Double4 x) {
    const Double4 residuals = (x - centre) * scale, weighted = residuals * weights(x);
    squares += weighted * residuals;
    return weighted;
  };
  Pair* out = node.spare_pairs;
  node.pairs = out;
  for (size_t i = 0; i < even; i += 2) store(out + i, weigh(two(i)));
  const Double4 odd = weigh(last);
  Pair unused;
  store(n % 2 ? out + even : &unused, Double2{odd[0], odd[1]});
  node.cost = squares[1] + squares[3];
}

struct ResidualSide {
  const NodeStats& node;
  double weight = node.prior.weight, sum = node.prior.target;

  ResidualSide(const NodeStats& node, Buffer<double>&) : node(node) {}
  void add_all() {
    weight += node.weight;
    sum = -sum;
  }
  void add(uint32_t i, double sign = 1) {
    weight += sign * node.pairs[i].weight;
    sum += sign * node.pairs[i].target;
  }
  double cost() const { return -sum * sum / weight; }  // less a part that no cut changes
  double gain(double other_cost) const { return -cost() - other_cost; }
  double value() const { return node.unscale(sum / weight); }
};

}  // namespace bagwood
