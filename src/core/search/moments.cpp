// Buckets of (weight, residual, rows, positive residual), for squared error and two-class Gini.
// A left side of weight w and residual sum S gains S² W / (w (W - w)). Here W is divided out.
#include "search/buckets.hpp"

namespace bagwood {

void Buckets::score_moments(Contest& contest, const Candidate& candidate) {
  const Summary& node = contest.node;
  const size_t size = round_up(count_) + 1;
  double* const weights = weights_.resize(size);
  double* const sums = sums_.resize(size);
  double* const rows = rows_.resize(size);
  double* const positives = positives_.resize(size);
  double* const gains = gains_.resize(size);
  weights[0] = sums[0] = rows[0] = positives[0] = gains[0] = 0;

  const Double4 total = splat(node.weight), least = total * 1e-14;
  const Double4 first_cut = splat(contest.min_rows), last_cut = splat(node.n - contest.min_rows);
  const Double4 min_weight = splat(contest.min_weight);
  const auto allowed = [=](Double4 left_rows, Double4 left) {
    const Double4 by_rows = min(left_rows - first_cut, last_cut - left_rows);
    return at_least(min(by_rows, min(left, max(total - left, least)) - min_weight), Double4{});
  };
  const double* cells = cell(first_);
  Double4 running{}, top = splat(-1);
  for (size_t edge = 1; edge < size; edge += 4, cells += 16) {
    const Double4 a = running + load<Double4>(cells), b = a + load<Double4>(cells + 4);
    const Double4 c = b + load<Double4>(cells + 8), d = running = c + load<Double4>(cells + 12);
    const Double4 left = lows(evens(a, b), evens(c, d)), sum = lows(odds(a, b), odds(c, d));
    const Double4 left_rows = highs(evens(a, b), evens(c, d));
    const Double4 gain = sum * sum / (left * max(total - left, least));
    store(weights + edge, left);
    store(sums + edge, sum);
    store(rows + edge, left_rows);
    store(positives + edge, highs(odds(a, b), odds(c, d)));
    store(gains + edge, gain);
    top = max(top, keep(allowed(left_rows, left), gain));
  }

  const double wanted =
      std::max(largest(top) - 2 / contest.scale / node.weight, contest.floor() / node.weight);
  for (size_t edge = 1; edge < size && largest(top) >= wanted; edge += 4) {
    uint32_t hits = bits_of(at_least(load<Double4>(gains + edge), splat(wanted)));
    if (hits) hits &= bits_of(allowed(load<Double4>(rows + edge), load<Double4>(weights + edge)));
    for (; hits; hits &= hits - 1) {
      const size_t hit = edge + std::countr_zero(hits);
      contest.offer(candidate, start(first_ + hit), gains[hit] * node.weight);
    }
  }
  if (!exact_) bound_moments(contest);
}

// As a bucket's rows move left, (weight, sum) stays inside a polygon: the sum can rise by the
// positive residuals or fall by the negative ones, and no faster than the node's extreme residuals
// allow. The gain is convex, so it is greatest at a corner.
void Buckets::bound_moments(const Contest& contest) {
  const Summary& node = contest.node;
  const Double4 total = splat(node.weight), least = total * 1e-14;
  const Double4 floor = splat(contest.floor() / node.weight);
  const double per_rise = 1 / std::max(node.highest, 1e-3),
               per_fall = 1 / std::max(-node.lowest, 1e-3);
  const Double4 first_cut = splat(contest.min_rows), last_cut = splat(node.n - contest.min_rows);
  const auto room = [=](Double4 left) { return max(left, least) * max(total - left, least); };
  const double *weights = weights_.data(), *sums = sums_.data(), *positives = positives_.data();
  for (size_t b = 0, end = count_; b < end; b += 4) {
    const auto before = [b](const double* x) { return load<Double4>(x + b); };
    const auto after = [b](const double* x) { return load<Double4>(x + b + 1); };
    const Double4 rise = after(positives) - before(positives);
    const Double4 top = before(sums) + rise, bottom = after(sums) - rise;
    const Double4 edges = max(before(gains_.data()), after(gains_.data())) - floor;
    // The whole rectangle around the polygon is quicker to rule out.
    const Double4 least_room = min(room(before(weights)), room(after(weights)));
    if (!bits_of(at_least(max(top * top, bottom * bottom), floor * least_room))) continue;

    const Double4 rising = rise * per_rise, falling = (top - after(sums)) * per_fall;
    const Double4 top_room = min(room(before(weights) + rising), room(after(weights) - falling));
    const Double4 bottom_room = min(room(before(weights) + falling), room(after(weights) - rising));
    const Double4 corners =
        max(top * top - floor * top_room, bottom * bottom - floor * bottom_room);
    const Double4 cuts =
        min(after(rows_.data()) - 1, last_cut) - max(before(rows_.data()) + 1, first_cut);
    for (uint32_t hits = bits_of(at_least(min(max(corners, edges), cuts), Double4{})); hits;
         hits &= hits - 1)
      open_.push_back(first_ + b + std::countr_zero(hits));
  }
}

void Buckets::scan_moments(Contest& contest, const Candidate& candidate, uint32_t b,
                           std::span<const Item> items) {
  const double total = contest.node.weight;
  MomentSide right;
  if (b + 1 < count_) right = {std::max(total - weights_[b + 1], total * 1e-14), -sums_[b + 1]};
  scanner_.scan(contest, candidate, items, MomentSide{weights_[b], sums_[b]}, right, rows_[b]);
}

}  // namespace bagwood
