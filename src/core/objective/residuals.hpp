// Sums::residuals: squared error of one output, which is also Gini on two classes coded 0 and 1.
// Residuals sum to zero, so a left side of weight w and sum S, out of W, gains S² W / (w (W - w)).
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

// Centres and scales these targets into the node's pairs, and sets all but its cost_unit.
// A vector holds four rows, in the order 0, 2, 1, 3.
inline void prepare_residuals(NodeStats& node, const Pair* source) {
  const size_t n = node.n, whole = (n - 1) / 4 * 4;
  const double first = source[0].target;
  // The last vector is filled up with copies of the last row, which count as of weight 0.
  const size_t ends[] = {whole, std::min(whole + 1, n - 1), std::min(whole + 2, n - 1), n - 1};
  const auto two = [=](size_t i, size_t j) {
    return join(load<Double2>(source + i), load<Double2>(source + j));
  };
  const Double4 last_a = two(ends[0], ends[1]), last_b = two(ends[2], ends[3]);
  const Mask4 counted = less(Double4{0, 2, 1, 3}, splat(int(n - whole)));

  Double4 weights{}, sums{}, low{}, high{};
  const auto take = [&](Double4 weight, Double4 target) {
    weights += weight;
    sums += weight * (target - first);
    low = min(low, target - first);
    high = max(high, target - first);
  };
  for (size_t i = 0; i < whole; i += 4) {
    const Double4 a = load<Double4>(source + i), b = load<Double4>(source + i + 2);
    take(evens(a, b), odds(a, b));
  }
  take(keep(counted, evens(last_a, last_b)), odds(last_a, last_b));
  const double least = -largest(-low), most = largest(high);
  node.sums = Sums::residuals;
  node.weight = sum(weights);
  node.origin = first;
  node.offset = node.cost = 0;
  node.pure = most - least == 0;
  if (node.pure) return;

  node.range = std::max(most - least, std::numeric_limits<double>::min());
  const double mean = node.offset = sum(sums) / node.weight, inverse = 1 / node.range;
  node.highest = (most - mean) * inverse;
  node.lowest = (least - mean) * inverse;
  const auto residuals = [=](Double4 a, Double4 b) {
    return (odds(a, b) - first - mean) * inverse;
  };
  Double4 squares{};
  Pair* out = node.spare_pairs;
  node.pairs = out;
  for (size_t i = 0; i < whole; i += 4) {
    const Double4 a = load<Double4>(source + i), b = load<Double4>(source + i + 2);
    const Double4 weight = evens(a, b), weighted = weight * residuals(a, b);
    squares += weighted * residuals(a, b);
    store(out + i, evens(weight, weighted));
    store(out + i + 2, odds(weight, weighted));
  }
  const Double4 weight = evens(last_a, last_b), weighted = weight * residuals(last_a, last_b);
  node.cost = sum(squares + keep(counted, weighted * residuals(last_a, last_b)));
  const Double4 a = evens(weight, weighted), b = odds(weight, weighted);
  store(out + ends[0], Double2{a[0], a[1]});
  store(out + ends[1], Double2{a[2], a[3]});
  store(out + ends[2], Double2{b[0], b[1]});
  store(out + ends[3], Double2{b[2], b[3]});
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
