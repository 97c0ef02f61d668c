// A dense table as a booster reads it. A cell is a code of two bytes: its rank, or in a column of
// very many ranks a run of them.
#pragma once

#include "boost/floats.hpp"
#include "data/table.hpp"

namespace bagwood::boosting {

using Code = int16_t;
inline constexpr Code kMissing = 1 << 12;  // above every other code, and 0 without this bit

// Whether a code is above a cut. A mask that keeps the bit of missing values sends them right.
inline Code mask_for(bool missing_right) { return missing_right ? -1 : kMissing - 1; }
inline bool is_above(Code code, Code mask, Code cut) { return Code(code & mask) > cut; }

struct Codes {
  struct Values {
    std::vector<double> lowest, highest;  // by code; `highest` is empty if each has one value

    double top(size_t code) const { return (highest.empty() ? lowest : highest)[code]; }
  };

  Codes(const Table& table, size_t threads, Progress& progress)
      : table(table), rows(table.matrix.rows), values(table.matrix.columns) {
    if (table.matrix.sparse()) return;
    const size_t d = values.size();
    for (size_t j = 0; j < d; ++j)
      if (!table.n_levels[j]) order.push_back(j);
    n_numbers = order.size();
    for (size_t j = 0; j < d; ++j)
      if (table.n_levels[j]) order.push_back(j);
    by_column.resize(n_numbers * rows);
    by_block.resize(padded(d) / kLanes * rows);
    levels.resize((d - n_numbers) * rows);
    parallel_ranges(d, kLanes, threads, progress, [&](size_t first, size_t end, size_t) {
      std::fill_n(&by_block[first / kLanes * rows], rows, Short8{});
      for (size_t slot = first; slot < end; ++slot)
        slot < n_numbers ? code_numbers(slot) : read_levels(slot);
    });
  }

  const Table& table;
  size_t rows, n_numbers = 0;
  std::vector<uint32_t> order;  // the column in each slot: numbers, and then categories
  std::vector<Values> values;   // by slot
  Buffer<Code> by_column;       // by slot and row
  Buffer<Short8> by_block;      // the same by block of eight slots and row; 0 for categories
  Buffer<uint32_t> levels;      // by category and row; one past the last level if missing

 private:
  void code_numbers(size_t slot) {
    const Column column = table.columns[order[slot]];
    std::vector<uint32_t> ranks(rows);
    for (size_t i = 0; i < rows; ++i) ranks[i] = column.rank(i);
    const uint32_t first = column.has_missing, n_ranks = std::ranges::max(ranks) + 1 - first;
    std::vector<uint32_t> row_of(n_ranks + first);
    for (size_t i = 0; i < rows; ++i) row_of[ranks[i]] = i;

    const uint64_t n_codes = std::min<uint32_t>(n_ranks, kMissing);
    const auto value = [&](size_t rank) { return table.matrix.at(row_of[rank], order[slot]); };
    std::vector<Code> code_of(row_of.size(), kMissing);
    for (uint64_t code = 0, begin = first; code < n_codes; ++code) {
      const uint64_t end = first + (code + 1) * n_ranks / n_codes;
      values[slot].lowest.push_back(value(begin));
      if (n_codes < n_ranks) values[slot].highest.push_back(value(end - 1));
      while (begin < end) code_of[begin++] = code;
    }
    for (size_t i = 0; i < rows; ++i)
      by_block[slot / kLanes * rows + i][slot % kLanes] = by_column[slot * rows + i] =
          code_of[ranks[i]];
  }

  void read_levels(size_t slot) {
    const Column column = table.columns[order[slot]];
    uint32_t* out = &levels[(slot - n_numbers) * rows];
    for (size_t i = 0; i < rows; ++i)
      out[i] = std::min(column.rank(i) - column.has_missing, table.n_levels[order[slot]]);
  }
};

}  // namespace bagwood::boosting
