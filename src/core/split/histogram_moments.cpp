// Histogram of (weight, residual, rows, positive residual), for squared error and two-class Gini.
// A left side of weight w and residual sum S gains S² W / (w (W - w)).
#include "base/bits.hpp"
#include "split/histogram.hpp"

namespace bagwood {

double Histogram::score_moments(const BestSplit& best, Edges& edges, const double* cells) {
  const EdgeLimits limits(best);
  const size_t size = edges.size();
  double *weights = edges.weights.data(), *rows = edges.rows.data(), *gains = edges.gains.data();
  double *sums = edges.sums.resize(size), *positives = edges.positives.resize(size);
  sums[0] = positives[0] = 0;

  Double4 running{}, top{};
  for (size_t edge = 1; edge < size; edge += 4, cells += 16) {
    const Double4 a = running + load<Double4>(cells), b = a + load<Double4>(cells + 4);
    const Double4 c = b + load<Double4>(cells + 8), d = running = c + load<Double4>(cells + 12);
    const Double4 left = lows(evens(a, b), evens(c, d)), sum = lows(odds(a, b), odds(c, d));
    const Double4 left_rows = highs(evens(a, b), evens(c, d));
    const Double4 gain = sum * sum * limits.total / (left * limits.right_of(left));
    store(weights + edge, left);
    store(sums + edge, sum);
    store(rows + edge, left_rows);
    store(positives + edge, highs(odds(a, b), odds(c, d)));
    store(gains + edge, gain);
    top = max(top, keep(limits.allow(left_rows, left), gain));
  }
  return largest(top);
}

// As a bucket's rows move left, (weight, sum) stays inside a polygon: the sum can rise by the
// positive residuals or fall by the negative ones, and no faster than the node's extreme residuals
// allow. The gain is convex, so it is greatest at a corner.
void Histogram::bound_moments(const BestSplit& best, const Edges& edges) {
  const NodeStats& node = best.node;
  const EdgeLimits limits(best);
  const Double4 least_gain = splat(best.floor()), floor = least_gain / limits.total;
  const double per_rise = 1 / std::max(node.highest, 1e-3),
               per_fall = 1 / std::max(-node.lowest, 1e-3);
  const auto room = [=](Double4 left) { return max(left, limits.least) * limits.right_of(left); };
  const double *weights = edges.weights.data(), *sums = edges.sums.data(),
               *positives = edges.positives.data(), *rows = edges.rows.data();
  for (size_t b = 0, end = edges.count; b < end; b += 4) {
    const auto before = [b](const double* x) { return load<Double4>(x + b); };
    const auto after = [b](const double* x) { return load<Double4>(x + b + 1); };
    const Double4 rise = after(positives) - before(positives);
    const Double4 top = before(sums) + rise, bottom = after(sums) - rise;
    // The whole rectangle around the polygon is quicker to rule out.
    const Double4 least_room = min(room(before(weights)), room(after(weights)));
    if (!bits_of(at_least(max(top * top, bottom * bottom), floor * least_room))) continue;

    const Double4 rising = rise * per_rise, falling = (top - after(sums)) * per_fall;
    const Double4 top_room = min(room(before(weights) + rising), room(after(weights) - falling));
    const Double4 bottom_room = min(room(before(weights) + falling), room(after(weights) - rising));
    const Double4 corners =
        max(top * top - floor * top_room, bottom * bottom - floor * bottom_room);
    const Double4 ends = max(before(edges.gains.data()), after(edges.gains.data())) - least_gain;
    const Double4 cuts =
        min(after(rows) - 1, limits.last_cut) - max(before(rows) + 1, limits.first_cut);
    each_bit(bits_of(at_least(min(max(corners, ends), cuts), Double4{})), edges.first + b,
             [this](size_t bucket) { open_.push_back(bucket); });
  }
}

void Histogram::scan_moments(BestSplit& best, const Edges& edges, uint32_t b,
                             std::span<const Item> items) {
  const double total = best.node.weight;
  const MomentSide left{edges.weights[b], edges.sums[b]};
  MomentSide right;
  if (b + 1 < edges.count)
    right = {std::max(total - edges.weights[b + 1], total * kLeastShare), -edges.sums[b + 1]};
  scanner_.scan(best, edges.candidate, items, left, right, edges.rows[b]);
}

}  // namespace bagwood
