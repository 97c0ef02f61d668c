#include "table.hpp"

#include <cmath>
#include <numeric>

namespace bagwood {
namespace {

// Integers that sort as the values do, with 0 for a missing value.
constexpr uint64_t kSign = uint64_t{1} << 63;

uint64_t key_of(double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(value + 0.0);  // -0 is 0
  return std::isnan(value) ? 0 : bits ^ (static_cast<int64_t>(bits) >> 63 | kSign);
}

double value_of(uint64_t key) { return std::bit_cast<double>(key & kSign ? key ^ kSign : ~key); }

}  // namespace

// One thread's room for ranking one column after another.
class Table::Ranker {
 public:
  Buffer<uint64_t> keys;      // the input
  Buffer<uint32_t> ranks;     // by row
  Buffer<uint64_t> distinct;  // by rank
  uint32_t top_rank = 0;

  void rank(std::span<const uint64_t> column) {
    ranks.resize(column.size());
    if (!rank_by_hashing(column)) rank_by_sorting(column);
    const auto infinite = [](uint64_t key) { return std::isinf(value_of(key)); };
    if (std::ranges::any_of(distinct, infinite)) throw InfiniteValue();
    top_rank = std::max<uint32_t>(top_rank, distinct.size());
  }

  // Every level keeps a rank, whether or not it occurs.
  void rank_levels(std::span<const uint64_t> column, uint32_t n_levels) {
    const bool has_missing = std::ranges::count(column, 0) > 0;
    distinct.clear();
    if (has_missing) distinct.push_back(0);
    for (uint32_t level = 0; level < n_levels; ++level) distinct.push_back(key_of(level));
    ranks.clear();
    for (uint64_t key : column) {
      const double level = value_of(key);
      if (level < 0 || level >= n_levels) throw std::invalid_argument("level out of range");
      ranks.push_back(key ? static_cast<uint32_t>(level) + has_missing : 0);
    }
    top_rank = std::max<uint32_t>(top_rank, distinct.size());
  }

 private:
  // Most real columns have few distinct values, and only those need sorting.
  bool rank_by_hashing(std::span<const uint64_t> column) {
    constexpr uint64_t kFree = 1;  // the key of no value
    const size_t limit = std::min<size_t>(column.size() / 8, 4095);
    if (limit < 16) return false;
    const size_t bits = std::bit_width(limit) + 2, size = size_t{1} << bits;
    uint64_t* slots = slots_.resize(size);
    std::fill_n(slots, size, kFree);
    const auto find = [=](uint64_t key) {
      size_t slot = (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> (64 - bits);
      while (slots[slot] != key && slots[slot] != kFree) slot = (slot + 1) & (size - 1);
      return slot;
    };
    distinct.clear();
    for (size_t row = 0; row < column.size(); ++row) {
      const size_t slot = ranks[row] = find(column[row]);
      if (slots[slot] != kFree) continue;
      if (distinct.size() == limit) return false;
      distinct.push_back(slots[slot] = column[row]);
    }
    std::ranges::sort(distinct);
    uint32_t* rank_of_slot = slot_ranks_.resize(size);
    for (size_t r = 0; r < distinct.size(); ++r) rank_of_slot[find(distinct[r])] = r;
    for (uint32_t& rank : ranks) rank = rank_of_slot[rank];
    return true;
  }

  // A radix sort on the leading 32 bits that vary leaves only short runs to compare in full.
  void rank_by_sorting(std::span<const uint64_t> column) {
    const size_t n = column.size();
    const auto [low, high] = std::ranges::minmax(column);
    const int shift = std::max<int>(std::bit_width(high - low), 32) - 32;
    items_.resize(n);
    for (uint32_t row = 0; row < n; ++row)
      items_[row] = {static_cast<uint32_t>((column[row] - low) >> shift), row};
    sort_items(items_, 0, (high - low) >> shift, spare_);

    const auto key = [&](Item item) { return column[item.row]; };
    for (size_t begin = 0, end; begin < n; begin = end) {
      for (end = begin + 1; end < n && items_[end].key == items_[begin].key;) ++end;
      const std::span run(&items_[begin], end - begin);
      if (run.size() > 1 && !std::ranges::is_sorted(run, {}, key)) std::ranges::sort(run, {}, key);
    }
    uint64_t* found = distinct.resize(n);
    uint64_t previous = low;
    uint32_t rank = 0;
    for (Item item : items_) {
      rank += key(item) != previous;
      found[rank] = previous = key(item);
      ranks[item.row] = rank;
    }
    distinct.resize(rank + 1);
  }

  Buffer<uint64_t> slots_;
  Buffer<uint32_t> slot_ranks_;
  Buffer<Item> items_, spare_;
};

Table::Table(const Matrix& matrix, std::vector<uint32_t> n_levels, bool keep_values, size_t threads,
             Watch& watch)
    : matrix(matrix),
      n_levels(std::move(n_levels)),
      columns(matrix.columns),
      values(matrix.columns),
      keeps_values(keep_values) {
  std::vector<Ranker> rankers(threads);
  if (matrix.sparse()) {
    rank_sparse(rankers, watch);
  } else {
    rank_dense(rankers, watch);
  }
  for (const Ranker& ranker : rankers) top_rank = std::max(top_rank, ranker.top_rank);
}

void Table::adopt(size_t column, const Ranker& ranker) {
  columns[column].has_missing = ranker.distinct[0] == 0;
  if (keeps_values || n_levels[column])
    std::ranges::transform(ranker.distinct, values[column].resize(ranker.distinct.size()),
                           value_of);
}

void Table::rank_dense(std::span<Ranker> rankers, Watch& watch) {
  const ptrdiff_t n = matrix.rows, d = matrix.columns;
  bytes_.resize(d);
  // Neighbouring columns of a row-major array share cache lines, so they are read together.
  const ptrdiff_t most = std::min<ptrdiff_t>({(1 << 19) / n, d / std::ssize(rankers) / 2, 16});
  const ptrdiff_t group = matrix.row_step == 1 ? 1 : std::max<ptrdiff_t>(most, 1);
  const ptrdiff_t pitch = n | 8;  // keeps the group's columns out of each other's cache sets
  const size_t threads = n * d < 1 << 13 ? 1 : rankers.size();

  parallel_for((d + group - 1) / group, threads, watch, [&](size_t task, size_t worker) {
    Ranker& ranker = rankers[worker];
    const ptrdiff_t first = task * group, count = std::min(group, d - first);
    uint64_t* keys = ranker.keys.resize(count * pitch);
    matrix.typed([=, down = matrix.row_step, across = matrix.column_step](auto* x) {
      for (ptrdiff_t row = 0; row < n; ++row)
        for (ptrdiff_t k = 0; k < count; ++k)
          keys[k * pitch + row] = key_of(x[row * down + (first + k) * across]);
    });
    for (ptrdiff_t j = first; j < first + count; ++j) {
      const std::span column_keys(keys + (j - first) * pitch, n);
      if (n_levels[j]) {
        ranker.rank_levels(column_keys, n_levels[j]);
      } else {
        ranker.rank(column_keys);
      }
      adopt(j, ranker);
      Column& column = columns[j];
      column.log_width = (ranker.distinct.size() > 1 << 8) + (ranker.distinct.size() > 1 << 16);
      column.mask = UINT32_MAX >> (32 - (8 << column.log_width));
      column.bytes = bytes_[j].resize(column.size_for(n));
      column.typed([&](auto* ranks) { std::ranges::copy(ranker.ranks, ranks); });
    }
  });
}

void Table::rank_sparse(std::span<Ranker> rankers, Watch& watch) {
  const size_t d = matrix.columns, stored = matrix.row_start[matrix.rows];
  entry_start_.assign(d + 1, 0);
  for (size_t e = 0; e < stored; ++e) ++entry_start_[matrix.column_of[e] + 1];
  std::partial_sum(entry_start_.begin(), entry_start_.end(), entry_start_.begin());

  // Until it is ranked, an entry's key is its place in its row.
  entries_.resize(stored);
  std::vector<size_t> next(entry_start_);
  for (uint32_t row = 0; row < matrix.rows; ++row)
    for (int64_t first = matrix.row_start[row], e = first; e < matrix.row_start[row + 1]; ++e)
      entries_[next[matrix.column_of[e]]++] = {static_cast<uint32_t>(e - first), row};

  zero_rank.resize(d);
  parallel_for(d, rankers.size(), watch, [&](size_t j, size_t worker) {
    Ranker& ranker = rankers[worker];
    const std::span column(entries_.data() + entry_start_[j], entries(j).size());
    ranker.keys.clear();
    for (Item entry : column)
      ranker.keys.push_back(key_of(matrix.entries()[matrix.row_start[entry.row] + entry.key]));
    ranker.keys.push_back(key_of(0));
    ranker.rank(ranker.keys);
    adopt(j, ranker);
    for (size_t i = 0; i < column.size(); ++i) column[i].key = ranker.ranks[i];
    zero_rank[j] = ranker.ranks[column.size()];
    std::ranges::stable_sort(column, {}, &Item::key);
  });
}

}  // namespace bagwood
