// Prepares a node's amounts (amounts.hpp) from its outputs, four outputs in a vector.
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

// Calls use(v, begin, end) for each vector of outputs and each run of positions. A run stays in
// cache, while one vector's sums stay in registers.
template <class Use>
[[gnu::always_inline]] inline void each_run(const NodeStats& node, Use use) {
  constexpr size_t kRows = 64;
  const size_t n = node.n, vectors = (node.amounts.count + 3) / 4;
  for (size_t begin = 0; begin < n; begin += kRows)
    for (size_t v = 0; v < vectors; ++v) use(v, begin, std::min(n, begin + kRows));
}

// Puts each row's weight, and a 1, after its amounts.
inline void append_weights(NodeStats& node) {
  Amounts& amounts = node.amounts;
  const size_t step = 4 * amounts.vectors;
  double* to = reinterpret_cast<double*>(amounts.row(0)) + amounts.count;
  for (const Pair& pair : std::span(node.raw_pairs, node.n))
    store(std::exchange(to, to + step), Double2{pair.weight, 1});
  store(reinterpret_cast<double*>(amounts.totals.data()) + amounts.count,
        Double2{node.weight, double(node.n)});
}

// The second half of prepare_amounts(), for squared error. The means still lack the first row.
template <class Outputs>
void write_residuals(NodeStats& node, Outputs outputs) {
  Amounts& amounts = node.amounts;
  const Double4 inverse = splat(1 / node.range);
  Double4 cost{};
  each_run(node, [&](size_t v, size_t begin, size_t end) {
    const auto read = outputs(v);
    const Pair* pairs = node.raw_pairs;
    const Double4 first = read(0), offset = amounts.means[v];
    const size_t step = amounts.vectors;
    Double4 *to = amounts.row(begin) + v, total{}, squares{};
    for (size_t i = begin; i < end; ++i, to += step) {
      const Double4 residuals = (read(i) - first - offset) * inverse;
      const Double4 weighted = residuals * pairs[i].weight;
      squares += weighted * residuals;
      total += * to = weighted;
    }
    cost += squares;
    amounts.totals[v] = begin ? amounts.totals[v] + total : total;
    if (end == node.n) amounts.means[v] = first + offset;
  });
  node.cost = sum(cost);
}

// The same for Poisson and entropy, whose outputs are scaled but not centred.
template <class Outputs>
void write_shares(NodeStats& node, Outputs outputs) {
  Amounts& amounts = node.amounts;
  const Pair* pairs = node.raw_pairs;
  const double inverse = 1 / node.range;
  Double4 cost{};
  each_run(node, [&](size_t v, size_t begin, size_t end) {
    const Double4 mean = amounts.means[v];
    if (amounts.form == Form::entropy) {
      if (begin > 0) return;
      const Double4 rest = max(1 - mean, Double4{});
      cost -= node.weight * mean * ln(mean);
      if (amounts.two_classes) cost -= node.weight * rest * ln(rest);
      return;
    }
    const auto read = outputs(v);
    const Double4 divisor = max(mean, splat(std::numeric_limits<double>::min()));
    Double4 total{};
    if (amounts.count > 1) {
      for (size_t i = begin; i < end; ++i) total += pairs[i].weight * deviance(read(i) / divisor);
      cost += total * (mean * inverse);
      return;
    }
    for (size_t i = begin; i < end; i += 4) {  // one output would leave three lanes idle
      const auto pair = [=](size_t k) { return i + k < end ? pairs[i + k] : Pair{0, 0}; };
      const Pair a = pair(0), b = pair(1), c = pair(2), d = pair(3);
      total += Double4{a.weight, b.weight, c.weight, d.weight} *
               deviance(Double4{a.target, b.target, c.target, d.target} / divisor[0]);
    }
    cost += total * (mean[0] * inverse);
  });
  node.cost = std::max(sum(cost), 0.0);

  Amounts::Varying* varying = amounts.varying.resize(amounts.count);
  size_t found = 0;
  for (size_t k = 0; k < amounts.count; ++k) {
    const double mean = amounts.mean(k) * inverse;
    varying[found] = {k, mean, 0, 0};
    found += (amounts.form == Form::poisson) | ((0 < mean) & (mean < 1));
  }
  amounts.varying.resize(found);
  for (Amounts::Varying& of_output : amounts.varying) {
    const Double2 inverses =
        1 / kGreater(Double2{of_output.mean, 1 - of_output.mean}, Double2{1e-150, 1e-150});
    of_output.per_mean = inverses[0];
    of_output.per_rest = inverses[1];
  }

  // Adding and subtracting a power of two above the total rounds the amounts so that all their sums
  // are exact. A side of zeros then sums to 0 even by subtraction, and no other side does.
  const double factor = node.subtracts_amounts() ? 2.5 * node.weight : 0;
  each_run(node, [&](size_t v, size_t begin, size_t end) {
    const auto read = outputs(v);
    const Double4 large = keep(Mask4(splat(kInfinity)), amounts.means[v] * inverse * factor);
    const Double4 least = large * 0x1p-52;
    const size_t step = amounts.vectors;
    Double4 *to = amounts.row(begin) + v, total{};
    for (size_t i = begin; i < end; ++i, to += step) {
      const Double4 amount = read(i) * inverse * pairs[i].weight;
      total += * to = max(amount, keep(less(Double4{}, amount), least)) + large - large;
    }
    amounts.totals[v] = begin ? amounts.totals[v] + total : total;
  });
}

// Sets the node's amounts and means, and all that prepare() must but its cost_unit.
// outputs(v) is a function from a position to its v-th four outputs, with zeros past the last.
template <class Outputs>
void prepare_amounts(NodeStats& node, Form form, size_t count, Outputs outputs) {
  Amounts& amounts = node.amounts;
  amounts.shape(form, count, node.n);
  const Pair* pairs = node.raw_pairs;

  if (node.n == 1) {  // half of a full tree's nodes
    for (size_t v = 0; 4 * v < count; ++v) amounts.means[v] = outputs(v)(0);
    node.weight = pairs[0].weight;
    node.pure = true;
    return;
  }

  // Residuals are summed from the first row's, which keeps the digits of outputs far from zero.
  const bool centred = form == Form::squares;
  Double4 spread{}, top{}, *means = amounts.means.data();
  double weight = 0;
  each_run(node, [&](size_t v, size_t begin, size_t end) {
    const auto read = outputs(v);
    const Double4 first = read(0), origin = centred ? first : Double4{};
    Double4 low = first, high = first, total{};
    double run_weight = 0;
    for (size_t i = begin; i < end; ++i) {
      const Double4 y = read(i);
      low = min(low, y);
      high = max(high, y);
      total += (y - origin) * pairs[i].weight;
      run_weight += pairs[i].weight;
    }
    spread = max(spread, max(high - first, first - low));
    top = max(top, high);
    means[v] = begin ? means[v] + total : total;
    if (v == 0) weight += run_weight;
  });
  node.weight = weight;
  node.origin = node.offset = node.cost = 0;
  node.range = std::max(largest(centred ? spread : top), std::numeric_limits<double>::min());
  node.pure = largest(spread) == 0;
  for (size_t v = 0; 4 * v < count; ++v) means[v] = node.pure ? outputs(v)(0) : means[v] / weight;
  if (node.pure) return;

  centred ? write_residuals(node, outputs) : write_shares(node, outputs);
  append_weights(node);
}

inline void prepare_one_output(NodeStats& node, Form form) {
  prepare_amounts(node, form, 1, [&](size_t) {
    return [pairs = node.raw_pairs](size_t i) { return Double4{pairs[i].target}; };
  });
}

// Monotonic constraints are checked by the search of amounts, so such a node needs its residuals
// (residuals.hpp) in that form too.
inline void copy_residuals_to_amounts(NodeStats& node) {
  const Settings& settings = node.sample.settings;
  if (settings.monotonic.empty() || node.pure) return;
  if (settings.random_cuts && !node.sample.table.matrix.sparse()) return;  // they check their own
  node.amounts.shape(Form::squares, 1, node.n);
  Double4* row = node.amounts.row(0);
  for (const Pair& pair : std::span(node.pairs, node.n))
    *row++ = Double4{pair.target, pair.weight, 1, 0};
  node.amounts.totals[0] = Double4{0, node.weight, double(node.n), 0};
}

// One side of a cut, for the scan.
struct AmountSide {
  const NodeStats& node;
  std::span<double> sums;
  double weight = 0;

  AmountSide(const NodeStats& node, Buffer<double>& room)
      : node(node), sums(room.resize(node.amounts.count), node.amounts.count) {
    std::ranges::fill(sums, 0);
  }
  void add(uint32_t i) {
    const double* row = reinterpret_cast<const double*>(node.amounts.row(i));
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += row[k];
    weight += row[sums.size()];
  }
  double cost() const {  // less a part that no cut changes
    return -node.amounts.worth(sums.size(), weight, [&](size_t k) { return sums[k]; });
  }
  double gain(double other_cost) const { return -cost() - other_cost; }
  double value() const { return node.unscale(sums[0] / weight); }
};

}  // namespace bagwood
