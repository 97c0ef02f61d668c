// Histogram of class weights, for Gini on more than two classes and for entropy.
// A vector holds four neighbouring buckets, or edges, of one class.
#include "base/bits.hpp"
#include "split/histogram.hpp"

namespace bagwood {
namespace {

// However a bucket's rows are shared out between two sides, they add at least this much to the
// sides' costs: each row costs what it would on its cheaper side, less what the rows can gain by
// pulling that side's class shares towards their own.
template <Form form>
Double4 least_added_cost(const NodeStats& node, const Edges& edges, size_t b,
                         const EdgeLimits& limits) {
  const auto each = [&](auto term) {
    Double4 total{};
    const double* counts = &edges.counts[b];
    for (size_t c = 0; c < node.n_classes; ++c, counts += edges.size()) {
      const Double4 left = load<Double4>(counts), upto = load<Double4>(counts + 1);
      total += term(left, upto - left, max(node.totals[c] - upto, Double4{}));
    }
    return total;
  };
  const Double4 before = load<Double4>(&edges.weights[b]),
                after = load<Double4>(&edges.weights[b + 1]);
  const Double4 left_weight = max(before, limits.least), right_weight = limits.right_of(after);
  if constexpr (form == Form::entropy) {
    return each([&](Double4 left, Double4 own, Double4 right) {
      return -own *
             ln(max((left + own) / (left_weight + own), (right + own) / (right_weight + own)));
    });
  } else {
    const Double4 per_left = 1 / left_weight, per_right = 1 / right_weight, weight = after - before;
    Double4 left_purity{}, right_purity{};
    const Double4 squares = each([&](Double4 left, Double4 own, Double4 right) {
      left_purity += left * left, right_purity += right * right;
      return own * own;
    });
    left_purity *= per_left * per_left, right_purity *= per_right * per_right;
    const Double4 pull = max((squares + weight * weight * left_purity) * per_left,
                             (squares + weight * weight * right_purity) * per_right);
    return -pull + each([&](Double4 left, Double4 own, Double4 right) {
      return own *
             min(1 + left_purity - 2 * per_left * left, 1 + right_purity - 2 * per_right * right);
    });
  }
}

// Continues a running sum, of which to[-1] is the last, over four more cells.
Double4 accumulate(const double* cells, double* to) {
  const Double4 sums = running_sums(load<Double4>(cells)) + to[-1];
  store(to, sums);
  return sums;
}

}  // namespace

template <Form form>
double Histogram::score_classes(const BestSplit& best, Edges& edges, const double* cells) {
  const NodeStats& node = best.node;
  const EdgeLimits limits(best);
  const size_t size = edges.size(), n_classes = node.n_classes, line = line_;
  const double* totals = node.totals.data();
  double *weights = edges.weights.data(), *rows = edges.rows.data(), *gains = edges.gains.data();
  double *left_costs = edges.left_costs.resize(size), *right_costs = edges.right_costs.resize(size);
  double* counts = edges.counts.resize(n_classes * size);
  for (size_t c = 0; c < n_classes; ++c) counts[c * size] = 0;
  for (size_t edge = 1; edge < size; edge += 4, cells += 4) {
    Double4 weight{};
    for (size_t c = 0; c < n_classes; ++c)
      weight += accumulate(cells + c * line, counts + c * size + edge);
    store(weights + edge, weight);
    if (best.min_rows > 1) accumulate(cells + n_classes * line, rows + edge);
  }
  if (best.min_rows == 1) {  // uncounted, an inner edge just has some rows on either side
    std::fill(rows + 1, rows + edges.count, 1);
    std::fill(rows + edges.count, rows + size, node.n);
  }

  Double4 top{};
  for (size_t edge = 1; edge < size; edge += 4) {
    const Double4 left_weight = load<Double4>(weights + edge),
                  per_left = 1 / max(left_weight, limits.least);
    const Double4 right_weight = limits.right_of(left_weight), per_right = 1 / right_weight;
    Double4 left_cost{}, right_cost{};
    for (size_t c = 0; c < n_classes; ++c) {
      const Double4 left = load<Double4>(counts + c * size + edge);
      const Double4 right = max(totals[c] - left, Double4{});
      left_cost += left * (form == Form::gini ? left_weight - left : -ln(left * per_left));
      right_cost += right * (form == Form::gini ? right_weight - right : -ln(right * per_right));
    }
    if (form == Form::gini) left_cost *= per_left, right_cost *= per_right;
    const Double4 gain = node.cost - left_cost - right_cost;
    store(left_costs + edge, left_cost);
    store(right_costs + edge, right_cost);
    store(gains + edge, gain);
    top = max(top, keep(limits.allow(load<Double4>(rows + edge), left_weight), gain));
  }
  left_costs[0] = right_costs[edges.count] = 0;
  return largest(top);
}

template <Form form>
void Histogram::bound_classes(const BestSplit& best, const Edges& edges) {
  const EdgeLimits limits(best);
  const double most = best.node.cost - best.floor();
  for (size_t b = 0; b < edges.count; b += 4) {
    // Rows never lower a side's cost, so leaving the bucket out gives a first bound.
    const Double4 excess =
        most - load<Double4>(&edges.left_costs[b]) - load<Double4>(&edges.right_costs[b + 1]);
    if (const uint32_t hits = bits_of(at_least(excess, Double4{})))
      each_bit(
          hits & bits_of(at_least(excess, least_added_cost<form>(best.node, edges, b, limits))),
          edges.first + b, [this](size_t bucket) { open_.push_back(bucket); });
  }
}

template <Form form>
void Histogram::scan_classes(BestSplit& best, const Edges& edges, uint32_t b,
                             std::span<const Item> items) {
  const NodeStats& node = best.node;
  const auto count = [&](size_t c, size_t edge) { return edges.counts[c * edges.size() + edge]; };
  scanner_.with_sides<ClassSide<form>>(node, [&](auto left, auto right) {
    left.assign(node, edges.weights[b], [&](uint32_t c) { return count(c, b); });
    right.assign(node, std::max(node.weight - edges.weights[b + 1], 0.0),
                 [&](uint32_t c) { return std::max(node.totals[c] - count(c, b + 1), 0.0); });
    scanner_.scan(best, edges.candidate, items, left, right, best.min_rows > 1 ? edges.rows[b] : 0);
  });
}

template double Histogram::score_classes<Form::gini>(const BestSplit&, Edges&, const double*);
template double Histogram::score_classes<Form::entropy>(const BestSplit&, Edges&, const double*);
template void Histogram::bound_classes<Form::gini>(const BestSplit&, const Edges&);
template void Histogram::bound_classes<Form::entropy>(const BestSplit&, const Edges&);
template void Histogram::scan_classes<Form::gini>(BestSplit&, const Edges&, uint32_t,
                                                  std::span<const Item>);
template void Histogram::scan_classes<Form::entropy>(BestSplit&, const Edges&, uint32_t,
                                                     std::span<const Item>);

}  // namespace bagwood
