// The general search: try every cut between rows in sorted order.
#pragma once

#include "search/contest.hpp"
#include "search/criteria.hpp"

namespace bagwood {

class Scanner {
 public:
  // Calls use(left, right) with two sides of the given kind.
  template <class Side, class Use>
  void with_sides(const Summary& node, Use use) {
    if constexpr (std::is_default_constructible_v<Side>) {
      use(Side(), Side());
    } else {
      double* room = room_.resize(2 * Side::room(node));
      use(Side(node, room), Side(node, room + Side::room(node)));
    }
  }

  // All of the node's rows, as (rank, position) in ascending order.
  void scan_all(Contest& contest, const Candidate& candidate, std::span<const Item> items);

  // Just one cut, as a scan of a column with two values.
  template <class GoesLeft>
  void scan_cut(Contest& contest, const Candidate& candidate, uint32_t cut, GoesLeft goes_left) {
    Item* items = items_.resize(contest.node.n);
    for (uint32_t i = 0, left = 0, right = contest.node.n; i < contest.node.n; ++i)
      goes_left(i) ? items[left++] = {cut - 1, i} : items[--right] = {cut, i};
    scan_all(contest, candidate, items_);
  }

  // Some of them: `left` holds the rows_before rows that sort earlier, and `right` the later ones.
  // Each side is summed from its own end, so that a light side is not lost in a heavy total.
  template <class Side>
  void scan(Contest& contest, const Candidate& candidate, std::span<const Item> items, Side left,
            Side right, uint32_t rows_before) {
    const Summary& node = contest.node;
    const int constraint = contest.constraint(candidate.column);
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
      const bool reaches = gain >= contest.floor(), differs = items[i].key != items[i - 1].key;
      if (!(reaches & differs)) [[likely]]
        continue;
      if (!contest.allows(rows_before + i, left.weight, rights[i].weight)) continue;
      const double a = constraint ? left.value(node) : 0, b = rights[i].value;
      if (constraint && ((b - a) * constraint < 0 || std::min(a, b) < node.bounds.low ||
                         std::max(a, b) > node.bounds.high))
        continue;
      contest.offer(candidate, items[i].key, gain, (a + b) / 2);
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
