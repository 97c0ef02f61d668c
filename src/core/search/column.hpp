// The search of one column in one node, by whichever method suits them.
#pragma once

#include "search/buckets.hpp"
#include "search/random_cuts.hpp"
#include "search/sparse.hpp"

namespace bagwood {

// Whether a node's rows are too many to stay in cache, so that codes are the quicker read.
inline bool reads_codes(const Sample& sample, const Column& column, size_t rows) {
  constexpr size_t kCacheBytes = 1 << 18, kLeastRows = 400;
  return column.codes && rows >= kLeastRows &&
         rows * std::max<size_t>(sample.table.row_bytes, 128) >= kCacheBytes;
}

// Reads any column by row. A sparse one is spread over a dense array for the time of the call.
class RankReader {
 public:
  // Calls use(rank), where rank(row) is a function.
  template <class Use>
  void read(const Sample& sample, uint32_t column, Use use) {
    const Table& table = sample.table;
    if (!table.matrix.sparse())
      return use([own = sample.columns[column]](uint32_t row) { return own.rank(row); });
    spread_.resize(table.matrix.rows);
    const uint32_t zero = table.zero_rank[column];
    for (Item entry : table.entries(column)) spread_[entry.row] = entry.key ^ zero;
    use([zero, spread = spread_.data()](uint32_t row) { return spread[row] ^ zero; });
    for (Item entry : table.entries(column)) spread_[entry.row] = 0;
  }

 private:
  std::vector<uint32_t> spread_;
};

class ColumnSearch {
 public:
  static constexpr size_t kMaxBatch = 8;

  // Columns that are drawn one after another.
  struct Batch {
    std::span<const uint32_t> columns;
    uint32_t first_draw;
    uint64_t seed;             // of random cuts in a sparse table
    const SparseNode* sparse;  // null in a dense table
    uint8_t* varies;           // the answers: whether each column varies in the node
  };

  // Offers the columns' cuts.
  void search(Contest& contest, const Batch& batch);

 private:
  bool search_ranks(Contest& contest, Candidate candidate, uint32_t* ranks, double chance);
  void sort_and_scan(Contest& contest, const Candidate& candidate, const uint32_t* ranks,
                     uint32_t low, uint32_t high);
  // Sets the candidate's threshold, and returns the least rank that it sends right.
  static uint32_t draw_cut(const Summary& node, Candidate& candidate, uint32_t low, uint32_t high,
                           double chance);

  bool search_sparse(Contest& contest, Candidate candidate, double chance,
                     const SparseNode& sparse);
  template <class Side>
  void cut_off(Contest& contest, const Candidate& candidate, std::span<const Item> entries,
               bool go_right, uint32_t cut);

  RankReader reader_;
  Buffer<uint32_t> ranks_;
  Buffer<Item> items_, spare_;

  Buckets buckets_;
  Scanner scanner_;
};

}  // namespace bagwood
