// Prepares a node's amounts (amounts.hpp) from its outputs, four outputs in a vector.
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

// Sets sums[v] to the sum of term(position, v) over the node. The rows are taken a few at a time,
// so that they stay in cache while each sum stays in a register.
template <class Term>
void sum_over_rows(size_t n, size_t vectors, Double4* sums, Term term) {
  constexpr size_t kRows = 32;
  for (size_t begin = 0; begin < n; begin += kRows)
    for (size_t v = 0; v < vectors; ++v) {
      Double4 sum = begin ? sums[v] : Double4{};
      for (size_t i = begin, end = std::min(n, begin + kRows); i < end; ++i) sum += term(i, v);
      sums[v] = sum;
    }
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

// The second half of prepare_amounts(), for squared error.
template <class Read>
void write_residuals(NodeStats& node, const Double4* offsets, Read read) {
  Amounts& amounts = node.amounts;
  const double inverse = 1 / node.range;
  Double4 squares{};
  sum_over_rows(node.n, (amounts.count + 3) / 4, amounts.totals.data(),
                [=, &squares, rows = amounts.row(0), step = amounts.vectors,
                 pairs = node.raw_pairs](size_t i, size_t v) {
                  const Double4 residuals = (read(i, v) - read(0, v) - offsets[v]) * inverse;
                  const Double4 weighted = residuals * pairs[i].weight;
                  squares += weighted * residuals;
                  return rows[i * step + v] = weighted;
                });
  node.cost = sum(squares);
}

// The same for Poisson and entropy, whose outputs are scaled but not centred.
template <class Read>
void write_shares(NodeStats& node, Read read) {
  Amounts& amounts = node.amounts;
  const size_t vectors = (amounts.count + 3) / 4;
  const Double4* means = amounts.means.data();
  const Pair* pairs = node.raw_pairs;
  const double inverse = 1 / node.range;
  Double4 cost{};
  for (size_t v = 0; v < vectors; ++v) {
    const Double4 mean = means[v] * inverse;
    if (amounts.form == Form::entropy) {
      cost -= node.weight * mean * ln(mean);
      continue;
    }
    const Double4 divisor = max(means[v], splat(std::numeric_limits<double>::min()));
    for (size_t i = 0; i < node.n; ++i)
      cost += pairs[i].weight * mean * deviance(read(i, v) / divisor);
  }
  node.cost = std::max(sum(cost), 0.0);

  amounts.varying.clear();
  for (size_t k = 0; k < amounts.count; ++k) {
    const double mean = amounts.mean(k) * inverse;
    if (amounts.form == Form::poisson || (0 < mean && mean != 1))
      amounts.varying.push_back({k, mean, 1 / std::max(mean, 1e-150)});
  }

  // Adding and subtracting twice the total rounds the amounts so that all their sums are exact.
  // A side of zeros then sums to 0 even by subtraction, and no other side does.
  const double factor = node.subtracts_amounts() ? 2 * node.weight * inverse : 0;
  sum_over_rows(node.n, vectors, amounts.totals.data(),
                [=, rows = amounts.row(0), step = amounts.vectors](size_t i, size_t v) {
                  const Double4 large = means[v] * factor;
                  const Double4 amount = read(i, v) * inverse * pairs[i].weight;
                  const Double4 least = keep(less(Double4{}, amount), large * 0x1p-52);
                  return rows[i * step + v] = max(amount, least) + large - large;
                });
}

// Sets the node's amounts and means, and all that prepare() must but its cost_unit.
// read(position, v) gives a row's outputs from the 4v-th on, with zeros past the last.
template <class Read>
void prepare_amounts(NodeStats& node, Form form, size_t count, Read read) {
  Amounts& amounts = node.amounts;
  amounts.shape(form, count, node.n);
  const size_t vectors = (count + 3) / 4;
  const Pair* pairs = node.raw_pairs;
  double weight = 0;
  for (size_t i = 0; i < node.n; ++i) weight += pairs[i].weight;

  // Residuals are summed from the first row's, which keeps the digits of outputs far from zero.
  const bool centred = form == Form::squares;
  Double4 spread{}, top{}, *means = amounts.means.data();
  sum_over_rows(node.n, vectors, means, [=, &spread, &top](size_t i, size_t v) {
    const Double4 y = read(i, v), step = y - read(0, v);
    spread = max(spread, max(step, -step));
    top = max(top, y);
    return (centred ? step : y) * pairs[i].weight;
  });
  node.weight = weight;
  node.origin = node.offset = node.cost = 0;
  node.range = std::max(largest(centred ? spread : top), std::numeric_limits<double>::min());
  node.pure = largest(spread) == 0;
  for (size_t v = 0; v < vectors; ++v) means[v] = node.pure ? read(0, v) : means[v] / weight;
  if (node.pure) return;

  centred ? write_residuals(node, means, read) : write_shares(node, read);
  for (size_t v = 0; centred && v < vectors; ++v) means[v] += read(0, v);
  append_weights(node);
}

// Monotonic constraints are checked by the search of amounts, so such a node needs its residuals
// (residuals.hpp) in that form too.
inline void copy_residuals_to_amounts(NodeStats& node) {
  if (node.sample.settings.monotonic.empty() || node.pure) return;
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
