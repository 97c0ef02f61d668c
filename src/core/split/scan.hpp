// The general search, for any objective: try every cut between rows in sorted order.
// Rows come as items: (rank, position), in ascending order.
#pragma once

#include "split/amount_search.hpp"

namespace bagwood {

class Scanner {
 public:
  Buffer<double> rooms[2];  // for the sums of two sides
  AmountSearch amounts;

  // All of the node's rows.
  [[gnu::noinline]] void scan_all(BestSplit& best, const Candidate& candidate,
                                  std::span<const Item> items) {
    const auto from_empty = [&]<class Side>(Side left, Side right) {
      scan(best, candidate, items, std::move(left), std::move(right), 0);
    };
    if (best.plan.by_amounts) return amounts.search_sorted(best, candidate, items);
    if (best.node.sums == Sums::residuals)
      return from_empty(ResidualSide(best.node, rooms[0]), ResidualSide(best.node, rooms[1]));
    if (best.node.exact_gini())
      return scan_exact(best, candidate, items, [](size_t) { return 0.0; }, 0);
    const auto offer = [&](uint32_t i, double left_weight, double gain, double a = 0,
                           double b = 0) {
      if (gain >= best.floor &&
          best.allows(i, left_weight, std::max(best.node.weight - left_weight, 0.0)) &&
          obeys(best.node, candidate, a, b))
        best.offer(candidate, items[i].key, gain, (a + b) / 2);
    };
    const auto with_objective = [&]<class Stats>(const Stats& node) {
      if constexpr (requires { typename Stats::Side; }) {
        if (node.amounts.form != Form::none)
          return from_empty(AmountSide(node, rooms[0]), AmountSide(node, rooms[1]));
        from_empty(typename Stats::Side(node, rooms[0]), typename Stats::Side(node, rooms[1]));
      } else if constexpr (std::is_same_v<Stats, AbsoluteError>) {
        node.each_cut(items, rooms[0], median_room_, offer);
      } else {
        node.each_cut(items, rooms[0], offer);
      }
    };
    std::visit(with_objective, best.objective);
  }

  // Just one cut, as a scan of a column with two values.
  template <class GoesLeft>
  void scan_cut(BestSplit& best, const Candidate& candidate, uint32_t cut, GoesLeft goes_left) {
    Item* items = items_.resize(best.node.n);
    for (uint32_t i = 0, left = 0, right = best.node.n; i < best.node.n; ++i)
      goes_left(i) ? items[left++] = {cut - 1, i} : items[--right] = {cut, i};
    scan_all(best, candidate, items_);
  }

  // Some of them: `left` holds the rows_before rows that sort earlier, and `right` the later ones.
  // Each side is summed from its own end, so that a light side is not lost in a heavy total.
  template <class Side>
  void scan(BestSplit& best, const Candidate& candidate, std::span<const Item> items, Side left,
            Side right, uint32_t rows_before) {
    const NodeStats& node = best.node;
    const int constraint = node.sample.settings.constraint(candidate.column);
    const size_t n = items.size();
    RightSide* rights = rights_.resize(n);
    for (size_t i = n - 1; i > 0; --i) {
      right.add(items[i].row);
      rights[i] = {right.cost(), right.weight, constraint ? right.value() : 0};
    }
    for (size_t i = 1; i < n; ++i) {
      left.add(items[i - 1].row);
      const double gain = left.gain(rights[i].cost);
      const bool reaches = gain >= best.floor, differs = items[i].key != items[i - 1].key;
      if (!(reaches & differs)) [[likely]]
        continue;
      if (!best.allows(rows_before + i, left.weight, rights[i].weight)) continue;
      const double a = constraint ? left.value() : 0, b = rights[i].value;
      if (obeys(node, candidate, a, b)) best.offer(candidate, items[i].key, gain, (a + b) / 2);
    }
  }

  // For NodeStats::exact_gini(), where one pass is enough. A side costs its mixture over its
  // weight, as in gini.hpp. count(c) is the weight of class c among the rows that sort earlier.
  template <class Count>
  void scan_exact(BestSplit& best, const Candidate& candidate, std::span<const Item> items,
                  Count count, uint32_t rows_before) {
    const NodeStats& node = best.node;
    const double* totals = node.totals.data();
    double* counts = rooms[0].resize(node.n_classes);
    double left = 0, left_mixture = 0, right_mixture = 0;
    for (size_t c = 0; c < node.n_classes; ++c) {
      left += counts[c] = count(c);
      left_mixture -= counts[c] * counts[c];
      right_mixture -= (totals[c] - counts[c]) * (totals[c] - counts[c]);
    }
    double right = node.weight - left;
    left_mixture += left * left;
    right_mixture += right * right;

    const auto most_cost = [&] { return (node.cost - best.floor) * (1 + 1e-12); };
    double most = most_cost();
    const Pair* pairs = node.pairs;
    const uint32_t* class_of = node.class_of_label.data();
    for (size_t i = 1; i < items.size(); ++i) {
      const auto [w, label] = pairs[items[i - 1].row];
      const size_t c = class_of[int64_t(label)];
      const double before = std::exchange(counts[c], counts[c] + w);
      left_mixture += 2 * w * (left - before);
      right_mixture -= 2 * w * (right - (totals[c] - before));
      left += w;
      right -= w;
      const bool reaches = left_mixture * right + right_mixture * left <= most * (left * right);
      if (!(reaches & (items[i].key != items[i - 1].key))) [[likely]]
        continue;
      if (!best.allows(rows_before + i, left, right)) continue;
      best.offer(candidate, items[i].key, node.cost - left_mixture / left - right_mixture / right);
      most = most_cost();
    }
  }

 private:
  struct RightSide {
    double cost, weight, value;
  };

  // Whether children with these values obey the column's monotonic constraint, if it has one.
  static bool obeys(const NodeStats& node, const Candidate& candidate, double a, double b) {
    const int constraint = node.sample.settings.constraint(candidate.column);
    return !constraint || keeps_order(node, splat(constraint), splat(a), splat(b))[0];
  }

  RunningMedian::Room median_room_;
  Buffer<Item> items_;
  Buffer<RightSide> rights_;
};

}  // namespace bagwood
