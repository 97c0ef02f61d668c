// The general search: try every cut between rows in sorted order.
#pragma once

#include "objective/criteria.hpp"
#include "split/best_split.hpp"

namespace bagwood {

class Scanner {
 public:
  // Calls use(left, right) with two sides of the given kind.
  template <class Side, class Use>
  void with_sides(const NodeStats& node, Use use) {
    if constexpr (std::is_default_constructible_v<Side>) {
      use(Side(), Side());
    } else {
      double* room = room_.resize(2 * Side::room(node));
      use(Side(node, room), Side(node, room + Side::room(node)));
    }
  }

  // All of the node's rows, as (rank, position) in ascending order.
  void scan_all(BestSplit& best, const Candidate& candidate, std::span<const Item> items);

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
    const int constraint = best.constraint(candidate.column);
    const size_t n = items.size();
    Half* rights = halves_.resize(n);
    for (size_t i = n - 1; i > 0; --i) {
      right.add(node, items[i].row);
      rights[i] = {right.cost(), right.weight, constraint ? right.value(node) : 0};
    }
    const double base = Side::base(node);
    for (size_t i = 1; i < n; ++i) {
      left.add(node, items[i - 1].row);
      const double gain = base - left.cost() - rights[i].cost;
      const bool reaches = gain >= best.floor(), differs = items[i].key != items[i - 1].key;
      if (!(reaches & differs)) [[likely]]
        continue;
      if (!best.allows(rows_before + i, left.weight, rights[i].weight)) continue;
      const double a = constraint ? left.value(node) : 0, b = rights[i].value;
      if (constraint && ((b - a) * constraint < 0 || std::min(a, b) < node.bounds.low ||
                         std::max(a, b) > node.bounds.high))
        continue;
      best.offer(candidate, items[i].key, gain, (a + b) / 2);
    }
  }

 private:
  struct Half {
    double cost, weight, value;
  };

  Buffer<Item> items_;
  Buffer<Half> halves_;
  Buffer<double> room_;
};

}  // namespace bagwood
