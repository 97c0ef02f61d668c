// Histograms of residuals. A bin's sums are one vector: (weight, residuals, rows, positive
// residuals). Scoring and bounding take four neighbouring edges, or bins, at a time.
#pragma once

#include "split/bins.hpp"

namespace bagwood {

struct ResidualBins {
  static size_t numbers_in_bin(const NodeStats&) { return 4; }
  static void sum(const NodeStats& node, std::span<const Binning> binnings, const BinSums* sums) {
    fill_bins<Double4>(node.n, binnings, sums, [pairs = node.pairs](size_t i) {
      return Entry<Double4>{
          0, max(keep(Mask4{-1, -1, 0, -1}, load_twice(pairs + i)), Double4{0, -kInfinity, 1, 0})};
    });
  }
  static void complete(const BestSplit& best, const Binning& binning, BinSums bins) {
    if (!binning.frequent) return;
    const NodeStats& node = best.node;
    Double4 others{};
    for (size_t b = 0; b + 1 < bins.line; ++b) others += load<Double4>(bins.numbers + 4 * b);
    store(bins.numbers + 4 * (*binning.frequent - binning.first),
          Double4{std::max(node.weight - others[0], node.weight * kLeastShare),
                  -others[1] - 2 * node.prior.target, node.n - others[2], 0});
  }
  static void copy_first(const NodeStats&, BinSums bins, size_t to) {
    std::copy_n(bins.numbers, 4, bins.numbers + 4 * to);
  }

  static double score(const BestSplit& best, Edges& edges, BinSums bins) {
    const double* cells = bins.numbers + 4 * (edges.first - edges.binning.first);
    const EdgeLimits limits{best};
    const size_t size = edges.size();
    double *weights = edges.weights.data(), *rows = edges.rows.data(), *gains = edges.gains.data();
    double *sums = edges.sums.resize(size), *positives = edges.positives.resize(size);
    weights[0] = best.node.prior.weight;
    sums[0] = best.node.prior.target;
    positives[0] = 0;

    Double4 running{weights[0], sums[0], 0, 0}, top{};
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

  // As a bin's rows move left, (weight, sum) stays inside a polygon: the sum can rise by the
  // positive residuals or fall by the negative ones, and no faster than the node's extreme
  // residuals allow. The gain is convex, so it is greatest at a corner. See docs/exactness.md.
  static void bound(const BestSplit& best, const Edges& edges, Buffer<uint32_t>& open) {
    const NodeStats& node = best.node;
    const EdgeLimits limits{best};
    const Double4 least_gain = splat(best.floor), floor = least_gain / limits.total;
    const double per_rise = 1 / std::max(node.highest, 1e-3),
                 per_fall = 1 / std::max(-node.lowest, 1e-3);
    const auto product = [=](Double4 left) {
      return max(left, limits.least) * limits.right_of(left);
    };
    const double *weights = edges.weights.data(), *sums = edges.sums.data(),
                 *positives = edges.positives.data(), *rows = edges.rows.data();
    for (size_t b = 0, end = edges.count; b < end; b += 4) {
      const auto before = [b](const double* x) { return load<Double4>(x + b); };
      const auto after = [b](const double* x) { return load<Double4>(x + b + 1); };
      const Double4 rise = after(positives) - before(positives);
      const Double4 top = before(sums) + rise, bottom = after(sums) - rise;
      // The whole rectangle around the polygon is quicker to rule out.
      const Double4 least_product = min(product(before(weights)), product(after(weights)));
      if (!bits_of(at_least(max(top * top, bottom * bottom), floor * least_product))) continue;

      const Double4 rising = rise * per_rise, falling = (top - after(sums)) * per_fall;
      const Double4 top_product =
          min(product(before(weights) + rising), product(after(weights) - falling));
      const Double4 bottom_product =
          min(product(before(weights) + falling), product(after(weights) - rising));
      const Double4 corners =
          max(top * top - floor * top_product, bottom * bottom - floor * bottom_product);
      const Double4 ends = max(before(edges.gains.data()), after(edges.gains.data())) - least_gain;
      const Double4 cuts =
          min(after(rows) - 1, limits.last_cut) - max(before(rows) + 1, limits.first_cut);
      each_bit(bits_of(at_least(min(max(corners, ends), cuts), Double4{})), edges.first + b,
               [&](size_t bin) { open.push_back(bin); });
    }
  }

  static void scan(BestSplit& best, const Edges& edges, uint32_t b, std::span<const Item> items,
                   Scanner& scanner) {
    const double total = best.total_weight;
    ResidualSide left(best.node, scanner.rooms[0]), right = left;
    left.weight = edges.weights[b];
    left.sum = edges.sums[b];
    if (b + 1 < edges.count) {
      right.weight = std::max(total - edges.weights[b + 1], total * kLeastShare);
      right.sum = -edges.sums[b + 1];
    }
    scanner.scan(best, edges.candidate, items, left, right, edges.rows[b]);
  }
};

}  // namespace bagwood
