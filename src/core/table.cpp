#include "table.hpp"

#include <cmath>
#include <numeric>

namespace bagwood {
namespace {

// Cuts the ranks into runs of about equally many rows. Missing values, and any value so common that
// it would swamp its neighbours, stand alone. Replaces each rank's count by its code.
std::vector<uint32_t> assign_codes(std::span<uint32_t> counts, size_t rows, bool has_missing) {
  std::vector<uint32_t> starts;
  size_t quota = 0, taken = 0;
  for (uint32_t rank = 0; rank < counts.size(); ++rank) {
    const size_t free = Column::kMaxCodes - starts.size();
    if (free > 0 && (taken >= quota || counts[rank] >= 2 * quota || (has_missing && rank == 1))) {
      starts.push_back(rank);
      quota = (rows + free - 1) / free, taken = 0;
    }
    taken += counts[rank], rows -= counts[rank];
    counts[rank] = starts.size() - 1;
  }
  starts.push_back(counts.size());
  return starts;
}

}  // namespace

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
}

void Table::adopt(size_t column, const Ranker& ranker) {
  columns[column].has_missing = ranker.distinct[0] == 0;
  if (keeps_values || n_levels[column])
    std::ranges::transform(ranker.distinct, values[column].resize(ranker.distinct.size()),
                           value_of);
}

// A row's layout depends on which columns are narrow, so those are found first.
void Table::rank_dense(std::span<Ranker> rankers, Watch& watch) {
  const size_t n = matrix.rows, d = matrix.columns;
  const size_t threads = n * d < 1 << 13 ? 1 : rankers.size();
  // Neighbouring columns of a row-major array share cache lines, so they are read together.
  const size_t most = std::min<size_t>({(1 << 18) / n, d / threads / 2, 16});
  const size_t group = matrix.row_step == 1 ? 1 : std::max<size_t>(most, 1);
  const auto each_group = [&](auto method) {
    parallel_for((d + group - 1) / group, threads, watch, [&](size_t task, size_t worker) {
      (this->*method)(rankers[worker], task * group, std::min(d, (task + 1) * group));
    });
  };
  codes_.resize(n * d);
  code_starts_.resize(d);
  each_group(&Table::code_narrow_columns);

  const auto n_ranks = [&](size_t j) -> size_t {
    return columns[j].n_codes ? columns[j].n_codes : n_levels[j] ? n_levels[j] + 1 : n;
  };
  for (size_t j = 0; j < d; ++j) row_bytes += Column::width_for(n_ranks(j));
  uint8_t* place = ranks_.resize(n * row_bytes + Column::kPadding);
  std::vector<Column*> narrow;
  for (size_t j = 0; j < d; ++j) {
    Column& column = columns[j];
    column.ranks = std::exchange(place, place + Column::width_for(n_ranks(j)));
    column.stride = row_bytes;
    column.set_width(Column::width_for(n_ranks(j)));
    column.codes = &codes_[j * n];
    top_rank = std::max<uint32_t>(top_rank, n_ranks(j));
    if (column.n_codes) narrow.push_back(&column);
  }
  constexpr size_t kTile = 128;
  parallel_for((n + kTile - 1) / kTile, threads, watch, [&](size_t tile, size_t) {
    for (const Column* each : narrow)
      for (auto [column, row] = std::pair(*each, tile * kTile);
           row < std::min(n, (tile + 1) * kTile); ++row)
        column.ranks[row * column.stride] = column.codes[row];
  });
  if (narrow.size() < d) each_group(&Table::rank_wide_columns);
}

void Table::code_narrow_columns(Ranker& ranker, size_t first, size_t end) {
  constexpr size_t kGlance = 300;  // rows that give most wide columns away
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
    } else if (!ranker.rank_few(ranker.keys(j), Column::kMaxCodes)) {
      continue;
    }
    if (ranker.distinct.size() > Column::kMaxCodes) continue;
    adopt(j, ranker);
    columns[j].n_codes = ranker.distinct.size();
    std::ranges::copy(ranker.ranks, &codes_[j * n]);
  }
}

void Table::rank_wide_columns(Ranker& ranker, size_t first, size_t end) {
  while (first < end && columns[first].n_codes) ++first;
  if (first == end) return;
  const size_t n = matrix.rows;
  ranker.read(matrix, n, first, end);
  std::vector<uint32_t> code_of_rank;
  for (size_t j = first; j < end; ++j) {
    if (columns[j].n_codes) continue;
    n_levels[j] ? ranker.rank_levels(ranker.keys(j), n_levels[j]) : ranker.rank(ranker.keys(j));
    adopt(j, ranker);
    code_of_rank.assign(ranker.distinct.size(), 0);
    for (uint32_t rank : ranker.ranks) ++code_of_rank[rank];
    code_starts_[j] = assign_codes(code_of_rank, n, columns[j].has_missing);
    columns[j].code_start = code_starts_[j].data();
    columns[j].n_codes = code_starts_[j].size() - 1;
    columns[j].write([ranks = ranker.ranks.data(), n](auto set) {
      for (size_t row = 0; row < n; ++row) set(row, ranks[row]);
    });
    std::ranges::transform(ranker.ranks, &codes_[j * n],
                           [code = code_of_rank.data()](uint32_t rank) { return code[rank]; });
  }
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
    std::vector<uint64_t> keys;
    for (Item entry : column)
      keys.push_back(key_of(matrix.entries()[matrix.row_start[entry.row] + entry.key]));
    keys.push_back(key_of(0));
    ranker.rank(keys);
    adopt(j, ranker);
    for (size_t i = 0; i < column.size(); ++i) column[i].key = ranker.ranks[i];
    zero_rank[j] = ranker.ranks[column.size()];
    std::ranges::stable_sort(column, {}, &Item::key);
  });
}

}  // namespace bagwood
