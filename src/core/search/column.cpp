#include "search/column.hpp"

namespace bagwood {

void ColumnSearch::search(Contest& contest, const Batch& batch) {
  const Summary& node = contest.node;
  const uint32_t n = node.n;
  const auto candidate = [&](uint32_t k) {
    return Candidate{batch.columns[k], batch.first_draw + k};
  };
  const auto chance = [&](uint32_t k) {
    return batch.seed ? Random(batch.seed, batch.first_draw + k).uniform() : 0;
  };
  uint32_t waiting[kMaxBatch], count = 0;
  for (uint32_t k = 0; k < batch.columns.size(); ++k) {
    const Column& column = node.sample.columns[batch.columns[k]];
    const bool large = reads_codes(node.sample, column, n);
    if (batch.positions) {
      batch.varies[k] = search_sparse(contest, candidate(k), chance(k), batch.positions);
    } else if (column.codes && (large || !column.code_start) &&
               Buckets::suits(contest, candidate(k), column.n_codes, !column.code_start)) {
      const Codes codes{large ? column.codes : column.ranks, large ? 1 : column.stride};
      batch.varies[k] = buckets_.search(contest, candidate(k), codes);
    } else {
      waiting[count++] = k;
    }
  }

  // The others' ranks are gathered a few rows at a time, so that each row is fetched just once.
  constexpr uint32_t kChunk = 96;
  uint32_t* ranks = ranks_.resize(size_t{count} * n);
  for (uint32_t begin = 0; begin < n; begin += kChunk)
    for (size_t w = 0; w < count; ++w) {
      const Column column = node.sample.columns[batch.columns[waiting[w]]];
      const uint32_t* rows = node.rows;
      uint32_t* to = ranks + w * n;
      const size_t end = std::min(n, begin + kChunk);
#pragma GCC unroll 4
      for (size_t i = begin; i < end; ++i) to[i] = column.rank(rows[i]);
    }
  for (size_t w = 0; w < count; ++w)
    batch.varies[waiting[w]] =
        search_ranks(contest, candidate(waiting[w]), ranks + w * n, chance(waiting[w]));
}

bool ColumnSearch::search_ranks(Contest& contest, Candidate candidate, uint32_t* ranks,
                                double chance) {
  const Summary& node = contest.node;
  const uint32_t n = node.n;
  uint32_t low = UINT32_MAX, high = 0, before_positive = UINT32_MAX;
  for (uint32_t i = 0; i < n; ++i) {
    low = std::min(low, ranks[i]);
    high = std::max(high, ranks[i]);
    before_positive = std::min(before_positive, ranks[i] - 1);
  }
  if (low == high) return false;

  // Missing values stand just below the node's values, then just above them.
  const auto move_missing = [=](uint32_t from, uint32_t to) {
    for (uint32_t i = 0; i < n; ++i) ranks[i] = ranks[i] == from ? to : ranks[i];
  };
  const bool any_missing = low == 0 && node.sample.columns[candidate.column].has_missing;
  if (any_missing) move_missing(0, low = before_positive);
  if (buckets_.search(contest, candidate, Ranks{ranks, low, high}, any_missing)) return true;

  const bool random = node.sample.settings.random_cuts;
  const Cut cut =
      random ? draw_cut(node, candidate.column, low + any_missing, high, chance) : Cut{};
  const auto attempt = [&](Missing missing, uint32_t from, uint32_t to) {
    candidate.missing = missing;
    random ? try_cut(contest, candidate, ranks, cut)
           : sort_and_scan(contest, candidate, ranks, from, to);
  };
  if (!any_missing) {
    attempt(Missing::absent, low, high);
    return true;
  }
  if (low + 1 < high) attempt(Missing::left, low, high);
  move_missing(low, high + 1);
  attempt(Missing::right, low + 1, high + 1);
  return true;
}

void ColumnSearch::sort_and_scan(Contest& contest, const Candidate& candidate,
                                 const uint32_t* ranks, uint32_t low, uint32_t high) {
  const uint32_t n = contest.node.n;
  Item* items = items_.resize(n);
  for (uint32_t i = 0; i < n; ++i) items[i] = {ranks[i], i};
  sort_items(items_, low, high, spare_);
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

void ColumnSearch::try_cut(Contest& contest, const Candidate& candidate, const uint32_t* ranks,
                           Cut cut) {
  const Summary& node = contest.node;
  const uint32_t n = node.n;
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
      return keep(kSides[ranks[i] >= cut.rank], load_twice(pairs + i));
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
  // The zeros' sums come by subtraction, which not every case allows.
  if (count == node.n || node.form > Form::entropy || node.delicate ||
      node.sample.columns[candidate.column].has_missing || contest.constraint(candidate.column)) {
    std::fill_n(ranks_.resize(node.n), node.n, zero);
    for (Item entry : std::span(items, count)) ranks_[entry.row] = entry.key;
    return search_ranks(contest, candidate, ranks_.data(), chance);
  }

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
