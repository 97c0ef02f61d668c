// Extra trees' search: one random cut in each candidate column, four columns side by side.
// It reads the values themselves, so a dense table's numeric columns are not ranked for it.
#pragma once

#include "split/scan.hpp"

namespace bagwood {

// Uniform above `low`, up to `high`. With one value, only the missing ones can be cut off.
inline double random_threshold(double low, double high, double chance) {
  const double threshold = low * (1 - chance) + high * chance;  // cannot overflow
  return low < threshold && threshold <= high ? threshold : low < high ? high : kInfinity;
}

class RandomCuts {
 public:
  static constexpr size_t kLanes = 4;

  // Offers a cut for each of up to four columns, and notes whether each varies in the node.
  [[gnu::flatten]] void search(BestSplit& best, std::span<const uint32_t> columns,
                               uint32_t first_draw, Random& random, uint8_t* varies) {
    const NodeStats& node = best.node;
    const size_t count = columns.size();
    uint32_t padded[kLanes];
    for (size_t k = 0; k < kLanes; ++k) padded[k] = columns[std::min(k, count - 1)];
    const Extent extent = gather(node, padded);
    const uint32_t has_range = ~bits_of(at_least(extent.low, extent.high));
    const uint32_t varying =
        (has_range | (extent.missing & bits_of(at_least(extent.high, extent.low)))) &
        ((1 << count) - 1);
    double cuts[kLanes];
    for (size_t k = 0; k < kLanes; ++k)
      cuts[k] = random_threshold(extent.low[k], extent.high[k], random.uniform());
    for (size_t k = 0; k < count; ++k) varies[k] = varying >> k & 1;
    const Double4 thresholds{cuts[0], cuts[1], cuts[2], cuts[3]};

    const bool in_vectors = best.plan.fast_sums || best.plan.by_amounts;
    node.sample.settings.count_search(in_vectors ? Method::random_cuts : Method::scan,
                                      std::popcount(varying));
    const auto attempt = [&](uint32_t lanes, Missing missing, auto goes_left) {
      if (!lanes) return;
      const auto candidate = [&](uint32_t k) {
        return Candidate{columns[k], first_draw + k,
                         extent.missing >> k & 1 ? missing : Missing::absent, cuts[k]};
      };
      if (!in_vectors) {
        for (; lanes; lanes &= lanes - 1) {
          const uint32_t k = std::countr_zero(lanes);
          scanner_.scan_cut(best, candidate(k), 1,
                            [&](size_t i) { return goes_left(values_[i])[k] != 0; });
        }
        return;
      }
      const auto [gain, middles] =
          best.plan.fast_sums
              ? AmountSearch::Scored{score_sums(best, goes_left), {}}
              : scanner_.amounts.score_cuts(best, padded, [=, values = values_.data()](size_t i) {
                  return goes_left(values[i]);
                });
      lanes &= bits_of(less(splat(-kInfinity), gain));
      const Double4 scores =
          round_whole(min(max(gain * best.scale, Double4{}), splat(Split::kFullScore)));
      int64_t top = -1;  // the first lane with the best score
      for (uint32_t k = 0; k < kLanes; ++k)
        top = std::max(
            top, (static_cast<int64_t>(scores[k]) * 4 + 3 - k) | (int64_t{lanes >> k & 1} - 1));
      if (top >= 0) best.offer_score(candidate(3 - top % 4), 0, top / 4, middles[3 - top % 4]);
    };
    attempt(varying, Missing::right, [=](Double4 x) { return less(x, thresholds); });
    attempt(varying & has_range & extent.missing, Missing::left,
            [=](Double4 x) { return ~at_least(x, thresholds); });
  }

 private:
  struct Extent {
    Double4 low, high;
    uint32_t missing;  // a bit for each lane
  };

  Extent gather(const NodeStats& node, const uint32_t* columns) {
    const Sample& sample = node.sample;
    const Matrix& matrix = sample.table.matrix;
    const size_t n = node.n;
    if (values_.size() < n) values_.resize(n);
    Double4* values = values_.data();
    Double4 low = splat(kInfinity), high = -low;
    Mask4 known = ~Mask4{};
    const auto take = [&](Double4 x) {
      low = min(x, low);
      high = max(x, high);
      known &= equal(x, x);
    };
    matrix.typed([&, rows = node.rows, down = matrix.row_step]<class Real>(const Real* x) {
      typedef Real Real4 __attribute__((vector_size(4 * sizeof(Real))));
      const auto start = [&](size_t lane) { return x + columns[lane] * matrix.column_step; };
      const Real *a = start(0), *b = start(1), *c = start(2), *d = start(3);
      for (size_t i = 0; i < n; ++i) {
        // A node's rows lie too far apart in a wide table for the processor to read ahead.
        const ptrdiff_t at = rows[i] * down, later = rows[std::min(i + 24, n - 1)] * down;
        for (const Real* column : {a, b, c, d}) __builtin_prefetch(column + later);
        take(values[i] = as_doubles(Real4{a[at], b[at], c[at], d[at]}));
      }
    });
    if (sample.level_order.size() == 0) return {low, high, bits_of(~known)};

    bool reordered = false;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (!sample.table.n_levels[columns[lane]]) continue;
      for (size_t i = 0; i < n; ++i) values[i][lane] = sample.level(node.rows[i], columns[lane]);
      reordered = true;
    }
    if (reordered) {
      low = splat(kInfinity);
      high = -low;
      std::for_each_n(values, n, take);
    }
    return {low, high, bits_of(~known)};
  }

  // The cuts' gains, or minus infinity where the limits on leaves forbid one.
  template <class GoesLeft>
  Double4 score_sums(const BestSplit& best, GoesLeft goes_left) {
    const NodeStats& node = best.node;
    const Pair* pairs = node.pairs;
    Double4 left = splat(node.prior.weight);
    Mask4 rows{};
    const auto each_row = [&, values = values_.data(), n = node.n](auto add) {
      for (size_t i = 0; i < n; ++i) {
        const Mask4 mask = goes_left(values[i]);
        const Double4 weight = keep(mask, splat(pairs[i].weight));
        left += weight;
        rows -= mask;
        add(i, mask, weight);
      }
    };
    const double total = best.total_weight;
    const auto right = [&] { return max(total - left, splat(total * kLeastShare)); };

    Double4 squares{}, entropy{};
    if (node.sums == Sums::residuals) {
      Double4 sum = splat(node.prior.target);
      each_row([&](size_t i, Mask4 mask, Double4) { sum += keep(mask, splat(pairs[i].target)); });
      squares = sum * sum;
    } else {
      counts_.assign(node.n_classes, Double4{});
      each_row([=, counts = counts_.data(), class_of = node.class_of_label.data()](size_t i, Mask4,
                                                                                   Double4 weight) {
        counts[class_of[int64_t(pairs[i].target)]] += weight;
      });
      for (size_t c = 0; c < node.n_classes; ++c) {
        const Double4 on_left = counts_[c], rest = max(node.totals[c] - on_left, Double4{});
        const Double4 sum = on_left - left * (node.totals[c] / total);
        squares += sum * sum;
        if (node.sums == Sums::entropy)
          entropy -= on_left * ln(on_left / left) + rest * ln(rest / right());
      }
    }
    const Double4 gain =
        node.sums == Sums::entropy ? node.cost - entropy : squares * total / (left * right());
    const Double4 left_rows = (Double4)(rows | (Mask4)splat(0x1p52)) - 0x1p52;
    const Double4 by_rows = min(left_rows, node.n - left_rows) - best.min_rows;
    const Double4 by_weight = min(left, max(total - left, Double4{})) - best.min_weight;
    return where(at_least(min(by_rows, by_weight), Double4{}), gain, splat(-kInfinity));
  }

  std::vector<Double4> values_, counts_;  // by position; by class
  Scanner scanner_;
};

}  // namespace bagwood
