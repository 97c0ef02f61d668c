#include "data/table.hpp"

#include <cmath>
#include <numeric>

namespace bagwood {
namespace {

constexpr size_t kTile = 256;  // rows

// Cuts the ranks into runs of about equally many rows. Missing values, and any value so common that
// it would swamp its neighbours, stand alone. Returns where each run starts.
std::vector<uint32_t> assign_codes(std::span<const uint32_t> counts, size_t rows, bool has_missing,
                                   uint8_t* code_of_rank) {
  std::vector<uint32_t> starts;
  size_t quota = 0, taken = 0;
  for (uint32_t rank = 0; rank < counts.size(); ++rank) {
    const size_t free = Column::kMaxCodes - starts.size();
    if (free > 0 && (taken >= quota || counts[rank] >= 2 * quota || (has_missing && rank == 1))) {
      starts.push_back(rank);
      quota = (rows + free - 1) / free, taken = 0;
    }
    taken += counts[rank], rows -= counts[rank];
    code_of_rank[rank] = starts.size() - 1;
  }
  starts.push_back(counts.size());
  return starts;
}

}  // namespace

Table::Table(const Matrix& matrix, std::vector<uint32_t> n_levels, bool for_random_cuts,
             size_t threads, Progress& progress)
    : matrix(matrix),
      n_levels(std::move(n_levels)),
      columns(matrix.columns),
      values(matrix.columns),
      for_random_cuts(for_random_cuts) {
  std::vector<Ranker> rankers(threads);
  if (matrix.sparse()) {
    rank_sparse(rankers, progress);
  } else {
    rank_dense(rankers, progress);
  }
}

void Table::adopt(size_t column, const Ranker& ranker) {
  columns[column].has_missing = std::isnan(ranker.value(0));
  if (!for_random_cuts && !n_levels[column] && !columns[column].n_codes) return;
  double* by_rank = values[column].resize(ranker.n_ranks());
  for (uint32_t rank = 0; rank < ranker.n_ranks(); ++rank) by_rank[rank] = ranker.value(rank);
}

// A row's layout depends on which columns are narrow, so those are found first.
void Table::rank_dense(std::span<Ranker> rankers, Progress& progress) {
  const size_t n = matrix.rows, d = matrix.columns;
  const size_t threads = n * d < 1 << 13 ? 1 : rankers.size();
  // Neighbouring columns of a row-major array share cache lines, so they are read together.
  const size_t most = std::min<size_t>({(1 << 18) / n, d / threads / 2, 16});
  const size_t group = matrix.row_step == 1 ? 1 : std::max<size_t>(most, 1);
  const auto each_group = [&](auto method) {
    parallel_for((d + group - 1) / group, threads, progress, [&](size_t task, size_t worker) {
      (this->*method)(rankers[worker], task * group, std::min(d, (task + 1) * group));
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
  parallel_for((n + kTile - 1) / kTile, threads, progress,
               [&](size_t tile, size_t worker) { turn_tile(tile * kTile, copies[worker]); });
}

// Writing a whole column across the rows would miss the cache at every one. So a tile of rows first
// holds its wide columns one after another, and is turned once they are all there.
Column Table::before_turning(Column column, size_t first_row, uint8_t* tile) const {
  column.ranks = tile + (column.ranks - ranks_.data()) * std::min(kTile, matrix.rows - first_row);
  column.stride = column.width();
  return column;
}

void Table::turn_tile(size_t first_row, Buffer<uint8_t>& copy) {
  const size_t n = std::min(kTile, matrix.rows - first_row);
  std::copy_n(&ranks_[first_row * row_bytes], n * row_bytes,
              copy.resize(n * row_bytes + Column::kPadding));
  for (const Column& column : columns)
    column.write([&, from = before_turning(column, first_row, copy.data())](auto set) {
      if (from.code_start) {
        for (size_t i = 0; i < n; ++i) set(first_row + i, from.rank(i));
      } else if (from.n_codes) {
        for (size_t row = first_row, end = row + n; row < end; ++row) set(row, from.codes[row]);
      }
    });
}

void Table::code_narrow_columns(Ranker& ranker, size_t first, size_t end) {
  constexpr size_t kGlance = 300;  // rows that give most wide columns away
  while (first < end && !is_ranked(first)) ++first;
  if (first == end) return;
  const size_t n = matrix.rows;
  bool hopeful = n < 2 * kGlance;
  if (!hopeful) ranker.read(matrix, kGlance, first, end);
  for (size_t j = first; j < end && !hopeful; ++j)
    hopeful = ranker.rank_few(ranker.keys(j), Column::kMaxCodes);
  if (!hopeful) return;

  ranker.read(matrix, n, first, end);
  for (size_t j = first; j < end; ++j) {
    if (n_levels[j]) {
      ranker.rank_levels(ranker.keys(j), n_levels[j]);
    } else if (for_random_cuts || !ranker.rank_few(ranker.keys(j), Column::kMaxCodes)) {
      continue;
    }
    if (ranker.n_ranks() > Column::kMaxCodes) continue;
    columns[j].n_codes = ranker.n_ranks();
    adopt(j, ranker);
    std::ranges::copy(ranker.ranks, &codes_[j * n]);
  }
}

void Table::rank_wide_columns(Ranker& ranker, size_t first, size_t end) {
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
    adopt(j, ranker);
    ranker.count_rows(counts);
    code_starts_[j] =
        assign_codes(counts, n, columns[j].has_missing, code_of_rank.resize(counts.size()));
    columns[j].code_start = code_starts_[j].data();
    columns[j].n_codes = code_starts_[j].size() - 1;
    for (size_t row = 0; row < n; row += kTile)
      before_turning(columns[j], row, &ranks_[row * row_bytes])
          .write([ranks = &ranker.ranks[row], count = std::min(kTile, n - row)](auto set) {
            for (size_t i = 0; i < count; ++i) set(i, ranks[i]);
          });
    std::ranges::transform(ranker.ranks, &codes_[j * n],
                           [code = code_of_rank.data()](uint32_t rank) { return code[rank]; });
  }
}

void Table::rank_sparse(std::span<Ranker> rankers, Progress& progress) {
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
    adopt(j, ranker);
    for (size_t i = 0; i < column.size(); ++i) {
      uint32_t& rank = entry_rank[matrix.row_start[column[i].row] + column[i].key];
      column[i].key = rank = ranker.ranks[i];
    }
    zero_rank[j] = ranker.ranks[column.size()];
    std::ranges::sort(column, {}, [](Item entry) { return uint64_t{entry.key} << 32 | entry.row; });
  });
}

}  // namespace bagwood
