// The features, ranked once. The search for the best cut needs no more.
//
//   rank    the number of smaller distinct values in the column; "missing", if it occurs, is 0
//   level   one value of a categorical column
//   narrow  a column of at most 256 ranks; any other is wide
//   code    one byte: a narrow column's rank, or a run of ranks that holds about 1/256 of the rows
#pragma once

#include <array>
#include <cmath>
#include <numeric>

#include "base/simd.hpp"
#include "base/threads.hpp"
#include "data/short_ranker.hpp"

namespace bagwood {

static_assert(std::endian::native == std::endian::little, "ranks are read as their low bytes");

struct Column {
  static constexpr uint32_t kMaxCodes = 256;
  static constexpr size_t kPadding = 16;  // ranks are read several bytes at a time

  // Ranks are stored row by row, so that the rows of a small node stay in cache for its subtree.
  uint8_t* ranks = nullptr;
  uint32_t stride = 0, mask = 0;
  // Large nodes read codes, which are stored column by column.
  const uint8_t* codes = nullptr;
  const uint32_t* code_start = nullptr;  // each code's first rank, and the end; null if narrow
  uint32_t n_codes = 0;
  bool has_missing = false;  // as code 0, too

  uint32_t rank(size_t row) const { return load<uint32_t>(ranks + row * stride) & mask; }
  bool has_one_rank(uint32_t code) const {
    return !code_start || code_start[code] + 1 == code_start[code + 1];
  }
  static uint32_t width_for(size_t n_ranks) {
    return (std::bit_width(std::max<size_t>(n_ranks, 2) - 1) + 7) / 8;
  }
  uint32_t width() const { return std::bit_width(mask) / 8; }
  void set_width(uint32_t bytes) { mask = UINT32_MAX >> (32 - 8 * bytes); }

  // Calls use(set), where set(row, rank) writes this column's bytes and no others.
  template <class Use>
  void write(Use use) const {
    const auto as = [&, to = ranks, step = stride]<size_t bytes>(std::array<char, bytes>) {
      use([=](size_t row, uint32_t rank) { std::memcpy(to + row * step, &rank, bytes); });
    };
    if (mask >> 8 == 0) return as(std::array<char, 1>());
    if (mask >> 16 == 0) return as(std::array<char, 2>());
    mask >> 24 == 0 ? as(std::array<char, 3>()) : as(std::array<char, 4>());
  }
};

// Cuts the ranks into runs of about equally many rows. Missing values, and any value so common that
// it would swamp its neighbours, stand alone. Returns where each run starts.
inline std::vector<uint32_t> assign_codes(std::span<const uint32_t> counts, size_t rows,
                                          bool has_missing, uint8_t* code_of_rank) {
  std::vector<uint32_t> starts;
  starts.reserve(Column::kMaxCodes + 1);
  for (size_t rank = 0; rank < counts.size();) {
    const size_t first = rank, free = Column::kMaxCodes - starts.size();
    const size_t quota = has_missing && first == 0 ? 0 : (rows + free - 1) / free;
    size_t taken = counts[rank++];
    while (rank < counts.size() && (free == 1 || (taken < quota && counts[rank] < 2 * quota)))
      taken += counts[rank++];
    std::fill(code_of_rank + first, code_of_rank + rank, starts.size());
    starts.push_back(first);
    rows -= taken;
  }
  starts.push_back(counts.size());
  return starts;
}

class Table {
 public:
  // n_levels is 0 for a numeric column. For random cuts, a dense table ranks categories only.
  Table(const Matrix& matrix, std::vector<uint32_t> n_levels, bool for_random_cuts, size_t threads,
        Progress& progress)
      : matrix(matrix),
        n_levels(std::move(n_levels)),
        columns(matrix.columns),
        values(matrix.columns),
        for_random_cuts(for_random_cuts) {
    std::vector<Ranker> rankers(threads);
    if (matrix.sparse()) {
      rank_sparse(rankers, progress);
    } else if (!for_random_cuts && ShortRanker::suits(matrix) &&
               std::ranges::max(this->n_levels) == 0) {
      rank_short(threads, progress);
    } else {
      rank_dense(rankers, progress);
    }
  }

  Table(const Table&) = delete;

  Matrix matrix;
  std::vector<uint32_t> n_levels;
  std::vector<Column> columns;
  // By column and rank: of narrow columns and categories, and of all sparse ones for random cuts.
  std::vector<Buffer<double>> values;
  bool for_random_cuts;
  uint32_t top_rank = 0;
  size_t row_bytes = 0;

  // A sparse column has neither ranks nor codes. It is its stored entries, as (rank, row) in
  // ascending order.
  std::span<const Item> entries(size_t column) const {
    return {entries_.data() + entry_start_[column], entries_.data() + entry_start_[column + 1]};
  }
  std::vector<uint32_t> zero_rank;   // by column
  std::vector<uint32_t> entry_rank;  // in the matrix's own order

 private:
  // A whole column of a short table is a few cache lines, so its ranks stay together, and it needs
  // no codes.
  void rank_short(size_t threads, Progress& progress) {
    const size_t n = matrix.rows, d = matrix.columns, width = Column::width_for(n);
    top_rank = n;
    row_bytes = d * width;
    ranks_.resize(n * row_bytes + Column::kPadding);
    if (n * d < tuning::kThreadedCells) threads = 1;
    std::vector<ShortRanker> rankers(threads, ShortRanker(n));
    constexpr size_t kLanes = ShortRanker::kLanes;
    parallel_ranges(d, 8 * kLanes, threads, progress, [&](size_t first, size_t end, size_t worker) {
      for (size_t j = first; j < end; ++j) {
        if (j % kLanes == 0) rankers[worker].sort_roughly(matrix, j);
        Column& column = columns[j];
        column.ranks = &ranks_[j * n * width];
        column.stride = width;
        column.set_width(width);
        column.has_missing = width == 1 ? rankers[worker].rank<uint8_t>(j % kLanes, column.ranks)
                                        : rankers[worker].rank<uint16_t>(j % kLanes, column.ranks);
      }
    });
  }

  // A row's layout depends on which columns are narrow, so those are found first.
  void rank_dense(std::span<Ranker> rankers, Progress& progress) {
    const size_t n = matrix.rows, d = matrix.columns;
    const size_t threads = n * d < tuning::kThreadedCells ? 1 : rankers.size();
    // Neighbouring columns of a row-major array share cache lines, so they are read together, while
    // their eight-byte keys take no more memory than the codes.
    const size_t most = std::min<size_t>({(1 << 18) / n, d / threads / 8, 16});
    const size_t group = matrix.row_step == 1 ? 1 : std::max<size_t>(most, 1);
    const auto each_group = [&](auto method) {
      parallel_ranges(d, group, threads, progress, [&](size_t first, size_t end, size_t worker) {
        (this->*method)(rankers[worker], first, end);
      });
    };
    if (for_random_cuts) matrix.has_missing(0, n);  // refuses infinity, as ranking would
    if (for_random_cuts && std::ranges::max(n_levels) == 0) return;
    codes_.resize(n * d);
    code_starts_.resize(d);
    each_group(&Table::code_narrow_columns);

    const auto n_ranks = [&](size_t j) -> size_t {
      return !is_ranked(j)        ? 1
             : columns[j].n_codes ? columns[j].n_codes
             : n_levels[j]        ? n_levels[j] + 1
                                  : n;
    };
    for (size_t j = 0; j < d; ++j) row_bytes += Column::width_for(n_ranks(j));
    uint8_t* place = ranks_.resize(n * row_bytes + Column::kPadding);
    for (size_t j = 0; j < d; ++j) {
      Column& column = columns[j];
      column.set_width(Column::width_for(n_ranks(j)));
      column.ranks = std::exchange(place, place + column.width());
      column.stride = row_bytes;
      column.codes = &codes_[j * n];
      top_rank = std::max<uint32_t>(top_rank, n_ranks(j));
    }
    each_group(&Table::rank_wide_columns);

    std::vector<Buffer<uint8_t>> copies(threads);
    parallel_ranges(
        n, tuning::kTileRows, threads, progress,
        [&](size_t row, size_t, size_t worker) { transpose_tile(row, copies[worker]); });
  }

  void code_narrow_columns(Ranker& ranker, size_t first, size_t end) {
    while (first < end && !is_ranked(first)) ++first;
    if (first == end) return;
    const size_t n = matrix.rows;
    bool maybe_narrow = n < 2 * tuning::kProbeRows;
    if (!maybe_narrow) ranker.read(matrix, tuning::kProbeRows, first, end);
    for (size_t j = first; j < end && !maybe_narrow; ++j)
      maybe_narrow = ranker.rank_few(ranker.keys(j), Column::kMaxCodes);
    if (!maybe_narrow) return;

    ranker.read(matrix, n, first, end);
    for (size_t j = first; j < end; ++j) {
      if (n_levels[j]) {
        ranker.rank_levels(ranker.keys(j), n_levels[j]);
      } else if (for_random_cuts || !ranker.rank_few(ranker.keys(j), Column::kMaxCodes)) {
        continue;
      }
      if (ranker.n_ranks() > Column::kMaxCodes) continue;
      columns[j].n_codes = ranker.n_ranks();
      keep_values(j, ranker);
      std::ranges::copy(ranker.ranks, &codes_[j * n]);
    }
  }

  void rank_wide_columns(Ranker& ranker, size_t first, size_t end) {
    const auto done = [&](size_t j) { return columns[j].n_codes || !is_ranked(j); };
    while (first < end && done(first)) ++first;
    if (first == end) return;
    const size_t n = matrix.rows;
    ranker.read(matrix, n, first, end);
    Buffer<uint32_t> counts;
    Buffer<uint8_t> code_of_rank;
    for (size_t j = first; j < end; ++j) {
      if (done(j)) continue;
      n_levels[j] ? ranker.rank_levels(ranker.keys(j), n_levels[j]) : ranker.rank(ranker.keys(j));
      keep_values(j, ranker);
      ranker.count_rows(counts);
      code_starts_[j] =
          assign_codes(counts, n, columns[j].has_missing, code_of_rank.resize(counts.size()));
      columns[j].code_start = code_starts_[j].data();
      columns[j].n_codes = code_starts_[j].size() - 1;
      for (size_t row = 0; row < n; row += tuning::kTileRows)
        column_in_tile(columns[j], row, &ranks_[row * row_bytes])
            .write([ranks = &ranker.ranks[row],
                    count = std::min(tuning::kTileRows, n - row)](auto set) {
              for (size_t i = 0; i < count; ++i) set(i, ranks[i]);
            });
      std::ranges::transform(ranker.ranks, &codes_[j * n],
                             [code = code_of_rank.data()](uint32_t rank) { return code[rank]; });
    }
  }

  // Writing a whole column across the rows would miss the cache at every one. So a tile of rows
  // first holds its wide columns one after another, and is transposed once they are all there.
  Column column_in_tile(Column column, size_t first_row, uint8_t* tile) const {
    column.ranks = tile + (column.ranks - ranks_.data()) *
                              std::min(tuning::kTileRows, matrix.rows - first_row);
    column.stride = column.width();
    return column;
  }

  void transpose_tile(size_t first_row, Buffer<uint8_t>& copy) {
    const size_t n = std::min(tuning::kTileRows, matrix.rows - first_row);
    std::copy_n(&ranks_[first_row * row_bytes], n * row_bytes,
                copy.resize(n * row_bytes + Column::kPadding));
    for (const Column& column : columns)
      column.write([&, from = column_in_tile(column, first_row, copy.data())](auto set) {
        if (from.code_start) {
          for (size_t i = 0; i < n; ++i) set(first_row + i, from.rank(i));
        } else if (from.n_codes) {
          for (size_t row = first_row, end = row + n; row < end; ++row) set(row, from.codes[row]);
        }
      });
  }

  void rank_sparse(std::span<Ranker> rankers, Progress& progress) {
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
    entry_rank.resize(stored);
    parallel_for(d, rankers.size(), progress, [&](size_t j, size_t worker) {
      Ranker& ranker = rankers[worker];
      const std::span column(entries_.data() + entry_start_[j], entries(j).size());
      std::vector<uint64_t> keys;
      for (Item entry : column)
        keys.push_back(key_of(matrix.entry(matrix.row_start[entry.row] + entry.key)));
      keys.push_back(key_of(0));
      ranker.rank(keys);
      keep_values(j, ranker);
      for (size_t i = 0; i < column.size(); ++i) {
        uint32_t& rank = entry_rank[matrix.row_start[column[i].row] + column[i].key];
        column[i].key = rank = ranker.ranks[i];
      }
      zero_rank[j] = ranker.ranks[column.size()];
      std::ranges::sort(column, {},
                        [](Item entry) { return uint64_t{entry.key} << 32 | entry.row; });
    });
  }

  bool is_ranked(size_t column) const { return !for_random_cuts || n_levels[column]; }

  void keep_values(size_t column, const Ranker& ranker) {
    columns[column].has_missing = std::isnan(ranker.value(0));
    if (!for_random_cuts && !n_levels[column] && !columns[column].n_codes) return;
    double* by_rank = values[column].resize(ranker.n_ranks());
    for (uint32_t rank = 0; rank < ranker.n_ranks(); ++rank) by_rank[rank] = ranker.value(rank);
  }

  Buffer<uint8_t> ranks_, codes_;
  std::vector<std::vector<uint32_t>> code_starts_;
  std::vector<Item> entries_;
  std::vector<size_t> entry_start_;
};

}  // namespace bagwood
