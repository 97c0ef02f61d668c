// Buckets of class weights, for Gini on more than two classes and for entropy.
#include "search/buckets.hpp"

namespace bagwood {
namespace {

template <Form form>
Double4 class_costs(Double4 counts, double weight, double inverse) {
  return counts * (form == Form::gini ? (weight - counts) * inverse : -ln(counts * inverse));
}

// However a bucket's rows are shared out between two sides, they add at least this much to the
// sides' costs: each row costs what it would on its cheaper side, less what the rows can gain by
// pulling that side's class shares towards their own.
template <Form form>
double least_added_cost(const double* before, const double* after, const double* totals,
                        uint32_t pitch, double left_weight, double weight, double right_weight) {
  const auto each = [&](auto term) {
    Double4 total{};
    for (uint32_t c = 0; c < pitch; c += 4) {
      const Double4 left = load<Double4>(before + c), upto = load<Double4>(after + c);
      total += term(left, upto - left, max(load<Double4>(totals + c) - upto, Double4{}));
    }
    return sum(total);
  };
  if constexpr (form == Form::entropy) {
    return each([&](Double4 left, Double4 own, Double4 right) {
      return -own *
             ln(max((left + own) / (left_weight + own), (right + own) / (right_weight + own)));
    });
  } else {
    const double per_left = 1 / left_weight, per_right = 1 / right_weight;
    const double left_purity = each([](auto x, auto, auto) { return x * x; }) * per_left * per_left;
    const double right_purity =
        each([](auto, auto, auto x) { return x * x; }) * per_right * per_right;
    const double squares = each([](auto, auto x, auto) { return x * x; });
    const double pull = std::max((squares + weight * weight * left_purity) * per_left,
                                 (squares + weight * weight * right_purity) * per_right);
    return -pull + each([&](Double4 left, Double4 own, Double4 right) {
      return own *
             min(1 + left_purity - 2 * per_left * left, 1 + right_purity - 2 * per_right * right);
    });
  }
}

}  // namespace

template <Form form>
void Buckets::score_classes(Contest& contest, const Candidate& candidate) {
  const Summary& node = contest.node;
  const size_t pitch = pitch_, size = count_;
  const double *totals = node.totals.data(), *cells = cell(first_);
  const double total = node.weight, least = total * 1e-14;
  double* counts = counts_.resize((size + 1) * pitch);
  double* weights = weights_.resize(size + 1);
  std::fill_n(counts, pitch, 0);
  weights[0] = 0;
  for (size_t b = 0; b < size; ++b) {
    Double4 weight{};
    for (size_t c = b * pitch; c < (b + 1) * pitch; c += 4) {
      const Double4 left = load<Double4>(counts + c) + load<Double4>(cells + c);
      store(counts + pitch + c, left);
      weight += left;
    }
    weights[b + 1] = bagwood::sum(weight);
  }
  // Rows are counted only for a limit on leaves. Otherwise each edge just has some on either side.
  double* rows = rows_.resize(size + 1);
  std::fill_n(rows, size + 1, contest.min_rows == 1);
  for (size_t b = 0; b < size && contest.min_rows > 1; ++b)
    rows[b + 1] = rows[b] + bucket_rows_[first_ + b];

  double* left_costs = left_costs_.resize(size + 1);
  double* right_costs = right_costs_.resize(size + 1);
  const auto right_weight = [=](size_t edge) { return std::max(total - weights[edge], least); };
  const auto gain = [&](size_t edge) { return node.cost - left_costs[edge] - right_costs[edge]; };
  const auto allowed = [&](size_t edge) {
    return contest.allows(rows[edge], weights[edge], right_weight(edge));
  };
  double top_gain = -kInfinity;
  for (size_t edge = 1; edge < size; ++edge) {
    const double left_weight = weights[edge], weight = right_weight(edge);
    const Double2 inverse = 1 / Double2{left_weight, weight};
    Double4 left_cost{}, right_cost{};
    for (size_t c = 0; c < pitch; c += 4) {
      const Double4 left = load<Double4>(counts + edge * pitch + c);
      const Double4 right = max(load<Double4>(totals + c) - left, Double4{});
      left_cost += class_costs<form>(left, left_weight, inverse[0]);
      right_cost += class_costs<form>(right, weight, inverse[1]);
    }
    const Double4 both = evens(left_cost, right_cost) + odds(left_cost, right_cost);
    left_costs[edge] = both[0] + both[2];
    right_costs[edge] = both[1] + both[3];
    if (!contest.limited() || allowed(edge)) top_gain = std::max(top_gain, gain(edge));
  }
  if (top_gain >= contest.floor())
    for (size_t edge = 1, end = size; edge < end; ++edge)
      if (gain(edge) >= top_gain - 2 / contest.scale && allowed(edge))
        contest.offer(candidate, start(first_ + edge), gain(edge));
  if (exact_) return;

  left_costs[0] = right_costs[size] = 0;
  for (size_t b = 0; b < size; ++b) {
    // Rows never lower a side's cost, so leaving the bucket out gives a first bound.
    const double excess = node.cost - left_costs[b] - right_costs[b + 1] - contest.floor();
    if (excess >= 0 &&
        excess >= least_added_cost<form>(counts + b * pitch, counts + (b + 1) * pitch, totals,
                                         pitch, std::max(weights[b], least),
                                         weights[b + 1] - weights[b], right_weight(b + 1)))
      open_.push_back(first_ + b);
  }
}

template <Form form>
void Buckets::scan_classes(Contest& contest, const Candidate& candidate, uint32_t b,
                           std::span<const Item> items) {
  const Summary& node = contest.node;
  const double *before = &counts_[size_t{b} * pitch_], *after = before + pitch_;
  scanner_.with_sides<ClassSide<form>>(node, [&](auto left, auto right) {
    left.assign(node, weights_[b], [&](uint32_t c) { return before[c]; });
    right.assign(node, std::max(node.weight - weights_[b + 1], 0.0),
                 [&](uint32_t c) { return std::max(node.totals[c] - after[c], 0.0); });
    scanner_.scan(contest, candidate, items, left, right, contest.min_rows > 1 ? rows_[b] : 0);
  });
}

template void Buckets::score_classes<Form::gini>(Contest&, const Candidate&);
template void Buckets::score_classes<Form::entropy>(Contest&, const Candidate&);
template void Buckets::scan_classes<Form::gini>(Contest&, const Candidate&, uint32_t,
                                                std::span<const Item>);
template void Buckets::scan_classes<Form::entropy>(Contest&, const Candidate&, uint32_t,
                                                   std::span<const Item>);

}  // namespace bagwood
