// Reading a column for the rows of a node.
#pragma once

#include "data/sample.hpp"

namespace bagwood {

// Whether a node's rows are too many to stay in cache, so that codes are the quicker read.
inline bool reads_codes(const Sample& sample, const Column& column, size_t rows) {
  constexpr size_t kCacheBytes = 1 << 18, kLeastRows = 400;
  return column.codes && rows >= kLeastRows &&
         rows * std::max<size_t>(sample.table.row_bytes, 128) >= kCacheBytes;
}

// Returns the rows' codes side by side.
inline const uint8_t* gather_codes(const Sample& sample, const Column& column,
                                   std::span<const uint32_t> rows, Buffer<uint8_t>& room) {
  const uint8_t* codes = column.codes;
  if (rows.size() == sample.table.matrix.rows) return codes;  // a root, whose rows are in order
  uint8_t* to = room.resize(rows.size());
#pragma GCC unroll 8
  for (size_t i = 0; i < rows.size(); ++i) to[i] = codes[rows[i]];
  return to;
}

// Reads any column's ranks by row. A sparse one is spread over a dense array during the call.
class RankReader {
 public:
  // Calls use(rank), where rank(row) is a function.
  template <class Use>
  void read(const Table& table, const Column* columns, uint32_t column, Use use) {
    if (!table.matrix.sparse())
      return use([own = columns[column]](uint32_t row) { return own.rank(row); });
    spread_.resize(table.matrix.rows);
    const uint32_t zero = table.zero_rank[column];
    for (Item entry : table.entries(column)) spread_[entry.row] = entry.key ^ zero;
    use([zero, spread = spread_.data()](uint32_t row) { return spread[row] ^ zero; });
    for (Item entry : table.entries(column)) spread_[entry.row] = 0;
  }

 private:
  std::vector<uint32_t> spread_;
};

}  // namespace bagwood
