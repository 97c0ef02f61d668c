#include "search/column.hpp"

namespace bagwood {

bool ColumnSearch::search(Contest& contest, Candidate candidate, double chance,
                          const uint32_t* positions) {
  const Summary& node = contest.node;
  // The sparse search gets the zeros' sums by subtraction, which not every case allows.
  const bool sparse = positions && node.form <= Form::entropy && !node.delicate &&
                      !node.view.columns[candidate.column].has_missing &&
                      !contest.constraint(candidate.column);
  return sparse ? search_sparse(contest, candidate, chance, positions)
                : search_dense(contest, candidate, chance);
}

bool ColumnSearch::search_dense(Contest& contest, Candidate candidate, double chance) {
  const Summary& node = contest.node;
  const uint32_t n = node.n;
  uint32_t* ranks = ranks_.resize(n);
  reader_.read(node.sample.table, node.view, candidate.column, [=, rows = node.rows](auto rank) {
#pragma GCC unroll 4
    for (uint32_t i = 0; i < n; ++i) ranks[i] = rank(rows[i]);
  });
  uint32_t low = UINT32_MAX, high = 0, before_positive = UINT32_MAX;
  for (uint32_t i = 0; i < n; ++i) {
    low = std::min(low, ranks[i]);
    high = std::max(high, ranks[i]);
    before_positive = std::min(before_positive, ranks[i] - 1);
  }
  if (low == high) return false;

  const bool any_missing = low == 0 && node.view.columns[candidate.column].has_missing;
  if (any_missing) low = before_positive + 1;
  const bool random = node.sample.settings.random_cuts;
  const Cut cut = random ? draw_cut(node, candidate.column, low, high, chance) : Cut{};
  const auto attempt = [&](uint32_t from, uint32_t to) {
    random ? try_cut(contest, candidate, cut) : try_all_cuts(contest, candidate, {ranks, from, to});
  };
  if (!any_missing) {
    attempt(low, high);
    return true;
  }
  // Missing values stand just below the node's values, then just above them.
  const auto move_missing = [=](uint32_t from, uint32_t to) {
    for (uint32_t i = 0; i < n; ++i) ranks[i] = ranks[i] == from ? to : ranks[i];
  };
  move_missing(0, low - 1);
  candidate.missing = Missing::left;
  if (low < high) attempt(low - 1, high);
  move_missing(low - 1, high + 1);
  candidate.missing = Missing::right;
  attempt(low, high + 1);
  return true;
}

void ColumnSearch::try_all_cuts(Contest& contest, const Candidate& candidate, const Ranks& ranks) {
  const Summary& node = contest.node;
  if (node.sample.settings.method != Method::scan && buckets_.search(contest, candidate, ranks))
    return;
  Item* items = items_.resize(node.n);
  for (uint32_t i = 0, n = node.n; i < n; ++i) items[i] = {ranks.ranks[i], i};
  sort_items(items_, ranks.low, ranks.high, spare_);
  scanner_.scan_all(contest, candidate, items_);
}

ColumnSearch::Cut ColumnSearch::draw_cut(const Summary& node, uint32_t column, uint32_t low,
                                         uint32_t high, double chance) {
  if (low == high) return {high + 1, kInfinity};  // one value against the missing ones
  const double* values = node.sample.table.values[column].data();
  double threshold = values[low] * (1 - chance) + values[high] * chance;  // cannot overflow
  if (!(values[low] < threshold && threshold <= values[high])) threshold = values[high];
  uint32_t below = low;
  for (uint32_t count = high - low; count > 1; count -= count / 2)
    below += values[below + count / 2] < threshold ? count / 2 : 0;
  return {below + 1, threshold};
}

void ColumnSearch::try_cut(Contest& contest, const Candidate& candidate, Cut cut) {
  const Summary& node = contest.node;
  const uint32_t n = node.n;
  const uint32_t* ranks = ranks_.data();
  const Pair* pairs = node.pairs.data();
  uint32_t left_rows = 0;
  for (uint32_t i = 0; i < n; ++i) left_rows += ranks[i] < cut.rank;
  const auto offer = [&](const auto& left, const auto& right) {
    if (contest.allows(left_rows, left.weight, right.weight))
      contest.offer(candidate, cut.rank, left.base(node) - left.cost() - right.cost());
  };
  const auto offer_classes = [&](auto left, auto right) {
    double* counts = counts_.resize(2 * node.n_classes);
    std::ranges::fill(counts_, 0);
    for (uint32_t i = 0; i < n; ++i)
      counts[2 * node.classes[i] + (ranks[i] >= cut.rank)] += pairs[i].weight;
    Double2 weights{};
    for (uint32_t c = 0; c < node.n_classes; ++c) weights += load<Double2>(counts + 2 * c);
    left.assign(node, weights[0], [=](uint32_t c) { return counts[2 * c]; });
    right.assign(node, weights[1], [=](uint32_t c) { return counts[2 * c + 1]; });
    offer(left, right);
  };

  const bool plain = node.outputs == 1 && !contest.constraint(candidate.column) &&
                     node.sample.settings.method != Method::scan;
  if (plain && node.form == Form::moments) {
    static constexpr Mask4 kSides[] = {{-1, -1, 0, 0}, {0, 0, -1, -1}};
    const auto term = [=](uint32_t i) {
      const Double2 pair = load<Double2>(pairs + i);
      return keep(kSides[ranks[i] >= cut.rank], join(pair, pair));
    };
    Double4 sums = n % 2 ? term(n - 1) : Double4{};
    for (uint32_t i = 0; i + 1 < n; i += 2) sums += term(i) + term(i + 1);
    offer(MomentSide{sums[0], sums[1]}, MomentSide{sums[2], sums[3]});
  } else if (plain && node.form == Form::gini) {
    scanner_.with_sides<ClassSide<Form::gini>>(node, offer_classes);
  } else if (plain && node.form == Form::entropy) {
    scanner_.with_sides<ClassSide<Form::entropy>>(node, offer_classes);
  } else {  // a scan of a column with just two values
    Item* items = items_.resize(n);
    for (uint32_t i = 0, left = 0, right = left_rows; i < n; ++i)
      (ranks[i] < cut.rank ? items[left++] : items[right++]) = {cut.rank - (ranks[i] < cut.rank),
                                                                i};
    scanner_.scan_all(contest, candidate, items_);
  }
  if (contest.best.precedence() == candidate.precedence()) contest.best.threshold = cut.threshold;
}

// Costs time for the column's stored entries only, however many rows the node has.
bool ColumnSearch::search_sparse(Contest& contest, const Candidate& candidate, double chance,
                                 const uint32_t* positions) {
  const Summary& node = contest.node;
  const std::span stored = node.sample.table.entries(candidate.column);
  const uint32_t zero = node.sample.table.zero_rank[candidate.column];
  Item* items = items_.resize(stored.size() + 1);
  size_t count = 0;
  for (Item entry : stored) {
    items[count] = {entry.key, positions[entry.row]};
    count += (positions[entry.row] < node.n) & (entry.key != zero);
  }
  if (count == 0) return false;
  if (count == node.n) return search_dense(contest, candidate, chance);

  const std::span entries(items, count);
  const auto count_below = [&](uint32_t rank) {
    return std::ranges::lower_bound(entries, rank, {}, &Item::key) - entries.begin();
  };
  const auto attempt = [&](Cut cut) {
    const bool go_right = cut.rank > zero;
    const size_t below = count_below(cut.rank);
    const std::span part = go_right ? entries.subspan(below) : entries.first(below);
    if (part.empty()) return;
    if (node.form == Form::moments) {
      cut_off<MomentSide>(contest, candidate, part, go_right, cut);
    } else if (node.form == Form::gini) {
      cut_off<ClassSide<Form::gini>>(contest, candidate, part, go_right, cut);
    } else {
      cut_off<ClassSide<Form::entropy>>(contest, candidate, part, go_right, cut);
    }
  };
  if (node.sample.settings.random_cuts) {
    attempt(draw_cut(node, candidate.column, std::min(zero, entries.front().key),
                     std::max(zero, entries.back().key), chance));
  } else {
    attempt({zero, 0});
    attempt({zero + 1, 0});
  }
  return true;
}

// Tries the cut that parts these entries from all other rows, then the cuts among them.
template <class Side>
void ColumnSearch::cut_off(Contest& contest, const Candidate& candidate,
                           std::span<const Item> entries, bool go_right, Cut cut) {
  const Summary& node = contest.node;
  scanner_.with_sides<Side>(node, [&](Side part, Side rest) {
    part.clear(node);
    rest.fill(node);
    for (Item entry : entries) part.add(node, entry.row), rest.add(node, entry.row, -1);
    rest.weight = std::max(rest.weight, node.weight * 1e-14);
    if (contest.allows(entries.size(), part.weight, rest.weight))
      contest.offer(candidate, cut.rank, Side::base(node) - part.cost() - rest.cost());
    if (node.sample.settings.random_cuts) {
      if (contest.best.precedence() == candidate.precedence())
        contest.best.threshold = cut.threshold;
      return;
    }
    if (entries.front().key == entries.back().key) return;
    part.clear(node);
    go_right ? scanner_.scan(contest, candidate, entries, rest, part, node.n - entries.size())
             : scanner_.scan(contest, candidate, entries, part, rest, 0);
  });
}

}  // namespace bagwood
