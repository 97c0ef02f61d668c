// Searches a node one column at a time: by a histogram, by the sparse method, or by sorting and
// scanning, as the node's Plan says. Each search_ function returns whether the column varies.
#pragma once

#include "split/histogram.hpp"
#include "split/random_cuts.hpp"
#include "split/sparse.hpp"

namespace bagwood {

class ColumnSearch {
 public:
  // Columns that are drawn one after another.
  struct Batch {
    std::span<const uint32_t> columns;
    uint32_t first_draw;
    uint64_t seed;       // of random cuts in a sparse table
    SparseNode* sparse;  // null in a dense table
    uint8_t* varies;     // the answers: whether each column varies in the node
  };

  // Offers the columns' cuts.
  void search(BestSplit& best, const Batch& batch) {
    if (batch.sparse) return search_sparse_batch(best, batch);
    for (const Edges& edges : begin_search(best, batch)) refine(best, edges);

    // These arrays spare the partition a second gathering. An earlier batch's are overwritten.
    Split& split = best.split;
    const uint32_t k = split.draw - batch.first_draw;
    const bool ours =
        split.found() && k < batch.columns.size() && !best.node.sample.settings.max_leaves;
    split.codes = ours ? codes_[k] : nullptr;
    split.ranks =
        ours && !codes_[k] && split.missing == Missing::absent ? ranks_[k].data() : nullptr;
  }

  // The two halves of a dense table's search: all cuts but those inside bins, and then those.
  std::span<const Edges> begin_search(BestSplit& best, const Batch& batch) {
    const NodeStats& node = best.node;
    const uint32_t n = node.n, size = batch.columns.size();
    Gather<uint8_t> codes[tuning::kBatchColumns];
    Gather<uint32_t> ranks[tuning::kBatchColumns];
    size_t n_codes = 0, n_ranks = 0;
    const bool whole_table = n == node.sample.table.matrix.rows;  // a root, whose rows are in order
    for (uint32_t k = 0; k < size; ++k) {
      const Column& column = node.columns[batch.columns[k]];
      if (!best.plan.bins_by_code(node, batch.columns[k])) {
        ranks[n_ranks++] = {column.ranks, column.stride, ranks_[k].resize(n)};
        codes_[k] = nullptr;
      } else if (!reads_codes(node.sample, column, n)) {  // a narrow column's ranks are codes too
        codes[n_codes++] = {column.ranks, column.stride, bytes_[k].resize(n)};
        codes_[k] = bytes_[k].data();
      } else if (whole_table) {
        codes_[k] = column.codes;
      } else {
        codes[n_codes++] = {column.codes, 1, bytes_[k].resize(n)};
        codes_[k] = bytes_[k].data();
      }
    }
    gather<uint8_t>({codes, n_codes}, {node.rows, n});
    gather<uint32_t>({ranks, n_ranks}, {node.rows, n});
    for (uint32_t k = 0; k < size; ++k) {
      const Candidate candidate{batch.columns[k], batch.first_draw + k};
      batch.varies[k] = codes_[k] ? search_codes(best, candidate, codes_[k])
                                  : search_ranks(best, candidate, ranks_[k].data(),
                                                 node.columns[candidate.column].mask, 0, bytes_[k]);
    }
    return histogram_.score_queued(best);
  }
  void refine(BestSplit& best, const Edges& edges) { histogram_.refine(best, edges); }

 private:
  // The processor itself reads ahead in a longer array. GCC would drop this if it stood alone.
  template <class T>
  [[gnu::always_inline]] static void prefetch(std::span<const T> array) {
    constexpr size_t kLine = 64 / sizeof(T), kMost = 16 * kLine;
    for (size_t i = 0; i < std::min(array.size(), kMost); i += kLine) __builtin_prefetch(&array[i]);
  }

  void search_sparse_batch(BestSplit& best, const Batch& batch) {
    // A column has so little work that finding it in memory would take most of the time.
    const Table& table = best.node.sample.table;
    for (uint32_t j : batch.columns) {
      __builtin_prefetch(&best.node.columns[j].has_missing);
      __builtin_prefetch(&table.zero_rank[j]);
      if (batch.sparse->is_small()) continue;
      prefetch(table.entries(j));
      if (batch.seed) prefetch<double>(table.values[j]);
    }
    for (uint32_t k = 0; k < batch.columns.size(); ++k) {
      const Candidate candidate{batch.columns[k], batch.first_draw + k};
      batch.varies[k] = true;
      if (best.split.score == Split::kFullScore) continue;  // no later column can win
      batch.sparse->find_entries(candidate.column, items_);
      if (items_.size() == 0) batch.varies[k] = false;
      if (items_.size() == 0 || batch.sparse->repeats_a_cut(candidate.column, items_)) continue;
      const double chance = batch.seed ? Random(batch.seed, candidate.draw).uniform() : 0;
      batch.varies[k] = search_sparse(best, candidate, chance);
      for (const Edges& edges : histogram_.score_queued(best)) refine(best, edges);
    }
  }

  bool search_codes(BestSplit& best, const Candidate& candidate, const uint8_t* codes) {
    const NodeStats& node = best.node;
    const Column& column = node.columns[candidate.column];
    const std::span rows(node.rows, node.n);
    uint8_t low = UINT8_MAX, high = 0;
    for (uint8_t code : std::span(codes, node.n)) {
      low = std::min(low, code);
      high = std::max(high, code);
    }
    const auto like_first = [&](uint32_t row) { return column.rank(row) == column.rank(rows[0]); };
    if (low == high && (column.has_one_rank(low) || std::ranges::all_of(rows, like_first)))
      return false;
    histogram_.add(best, candidate,
                   {codes, low, high, column.has_missing && low == 0, column.code_start});
    return true;
  }

  bool search_ranks(BestSplit& best, Candidate candidate, uint32_t* ranks, uint32_t mask,
                    double chance, Buffer<uint8_t>& room) {
    const NodeStats& node = best.node;
    const uint32_t n = node.n;
    uint32_t low = UINT32_MAX, high = 0, before_positive = UINT32_MAX;
    for (uint32_t i = 0; i < n; ++i) {
      ranks[i] &= mask;
      low = std::min(low, ranks[i]);
      high = std::max(high, ranks[i]);
      before_positive = std::min(before_positive, ranks[i] - 1);
    }
    if (low == high) return false;

    // Missing values stand just below the node's values, then just above them.
    const auto move_missing = [=](uint32_t from, uint32_t to) {
      for (uint32_t i = 0; i < n; ++i) ranks[i] = ranks[i] == from ? to : ranks[i];
    };
    const bool any_missing = low == 0 && node.columns[candidate.column].has_missing;
    if (any_missing) move_missing(0, low = before_positive);

    if (const auto bin_shift = best.plan.bin_shift(node, candidate.column, high - low)) {
      // The lowest rank, which is often that of many zeros or missing values, has a bin to itself.
      const uint32_t shift = *bin_shift, origin = low + 1 - (1u << shift);
      const auto bin = [=](uint32_t rank) { return (rank - origin) >> shift; };
      std::transform(ranks, ranks + n, room.resize(n), bin);
      histogram_.add(best, candidate,
                     {room.data(), 0, bin(high), any_missing, nullptr, origin, shift, ranks});
      return true;
    }

    node.sample.settings.count_search(Method::scan);
    const bool random = node.sample.settings.random_cuts;
    const uint32_t cut = random ? draw_cut(node, candidate, low + any_missing, high, chance) : 0;
    const auto attempt = [&](Missing missing, uint32_t from, uint32_t to) {
      candidate.missing = missing;
      random ? scanner_.scan_cut(best, candidate, cut, [=](size_t i) { return ranks[i] < cut; })
             : sort_and_scan(best, candidate, ranks, from, to);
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

  void sort_and_scan(BestSplit& best, const Candidate& candidate, const uint32_t* ranks,
                     uint32_t low, uint32_t high) {
    if (best.plan.by_amounts && AmountSearch::has_few_ranks(best.node, high - low))
      return scanner_.amounts.search_few_ranks(best, candidate, ranks, low, high);
    const uint32_t n = best.node.n;
    Item* items = items_.resize(n);
    for (uint32_t i = 0; i < n; ++i) items[i] = {ranks[i], i};
    sort_items(items_, low, high, spare_);
    scanner_.scan_all(best, candidate, items_);
  }

  // Sets the candidate's threshold, and returns the least rank that it sends right.
  static uint32_t draw_cut(const NodeStats& node, Candidate& candidate, uint32_t low, uint32_t high,
                           double chance) {
    const double* values = node.sample.table.values[candidate.column].data();
    candidate.threshold = random_threshold(values[low], values[high], chance);
    return std::lower_bound(values + low, values + high + 1, candidate.threshold) - values;
  }

  // Takes time for the column's stored entries only: the zeros' sums come by subtraction.
  // The column's entries are in items_.
  bool search_sparse(BestSplit& best, Candidate candidate, double chance) {
    const NodeStats& node = best.node;
    const uint32_t zero = node.sample.table.zero_rank[candidate.column];
    const std::span<const Item> entries = items_;
    const size_t count = entries.size();
    if (!best.plan.skips_zeros(node, candidate.column, count)) {
      uint32_t* ranks = ranks_[0].resize(node.n);
      std::fill_n(ranks, node.n, zero);
      for (Item entry : entries) ranks[entry.row] = entry.key;
      return search_ranks(best, candidate, ranks, UINT32_MAX, chance, bytes_[0]);
    }

    node.sample.settings.count_search(Method::sparse);
    const uint32_t low = std::min(zero, entries.front().key),
                   high = std::max(zero, entries.back().key);
    // Any threshold cuts two values alike, so theirs is read only for a cut that takes the lead.
    const bool random = node.sample.settings.random_cuts;
    const bool defers = random && entries.front().key == entries.back().key;
    const uint32_t drawn = random && !defers ? draw_cut(node, candidate, low, high, chance) : high;
    search_entries(best, candidate, zero, drawn);
    if (defers && best.split.found() && best.split.draw == candidate.draw)
      draw_cut(node, best.split, low, high, chance);
    return true;
  }

  // Offers the cuts of the entries in items_, or under random cuts just the one that was drawn.
  void search_entries(BestSplit& best, const Candidate& candidate, uint32_t zero, uint32_t drawn) {
    const NodeStats& node = best.node;
    const std::span<const Item> entries = items_;
    const bool random = node.sample.settings.random_cuts;
    if (!best.plan.fast_sums || node.sample.settings.constraint(candidate.column))
      return scanner_.amounts.search_entries(best, candidate, entries, zero, [=](uint32_t rank) {
        return random ? drawn - (rank < drawn) : rank;
      });
    const auto count_below = [&](uint32_t rank) {
      return std::ranges::lower_bound(entries, rank, {}, &Item::key) - entries.begin();
    };
    const auto attempt = [&](uint32_t cut) {
      const bool go_right = cut > zero;
      const size_t below = count_below(cut);
      const std::span part = go_right ? entries.subspan(below) : entries.first(below);
      if (part.empty()) return;
      with_fast_side(node.sums,
                     [&]<class Side>() { cut_off<Side>(best, candidate, part, go_right, cut); });
    };
    if (random) {
      attempt(drawn);
    } else {
      attempt(zero);
      attempt(zero + 1);
    }
  }

  // Tries the cut that separates these entries from all other rows, then the cuts among them.
  template <class Side>
  void cut_off(BestSplit& best, const Candidate& candidate, std::span<const Item> entries,
               bool go_right, uint32_t cut) {
    const NodeStats& node = best.node;
    Side part(node, scanner_.rooms[0]), rest(node, scanner_.rooms[1]);
    rest.add_all();
    for (Item entry : entries) {
      part.add(entry.row);
      rest.add(entry.row, -1);
    }
    rest.weight = std::max(rest.weight, node.weight * kLeastShare);
    if (best.allows(entries.size(), part.weight, rest.weight))
      best.offer(candidate, cut, part.gain(rest.cost()));
    if (node.sample.settings.random_cuts || entries.front().key == entries.back().key) return;
    const Side empty(node, scanner_.rooms[0]);
    scanner_.scan(best, candidate, entries, go_right ? rest : empty, go_right ? empty : rest,
                  go_right ? node.n - entries.size() : 0);
  }

  // By column of the batch, and position.
  const uint8_t* codes_[tuning::kBatchColumns];   // null where ranks are read
  Buffer<uint8_t> bytes_[tuning::kBatchColumns];  // bins
  Buffer<uint32_t> ranks_[tuning::kBatchColumns];
  Buffer<Item> items_, spare_;

  Histogram histogram_;
  Scanner scanner_;
};

}  // namespace bagwood
