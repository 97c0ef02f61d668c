// The search of one column in one node, by whichever method suits them.
#pragma once

#include "search/buckets.hpp"

namespace bagwood {

// Reads any column by row. A sparse one is spread over a dense array for the time of the call.
class RankReader {
 public:
  // Calls use(rank), where rank(row) is a function.
  template <class Use>
  void read(const Table& table, const View& view, uint32_t column, Use use) {
    if (!table.matrix.sparse())
      return view.columns[column].typed([&](const auto* ranks) {
        use([ranks](uint32_t row) -> uint32_t { return ranks[row]; });
      });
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
  // Offers the column's cuts, and says whether it varies in the node. `chance` in [0, 1) places
  // a random cut. In a sparse table, positions[row] is where the node holds that row, if it does.
  bool search(Contest& contest, Candidate candidate, double chance, const uint32_t* positions);

 private:
  // A random threshold, and the least rank that it sends right.
  struct Cut {
    uint32_t rank;
    double threshold;
  };

  bool search_dense(Contest& contest, Candidate candidate, double chance);
  void try_all_cuts(Contest& contest, const Candidate& candidate, const Ranks& ranks);
  Cut draw_cut(const Summary& node, uint32_t column, uint32_t low, uint32_t high, double chance);
  void try_cut(Contest& contest, const Candidate& candidate, Cut cut);

  bool search_sparse(Contest& contest, const Candidate& candidate, double chance,
                     const uint32_t* positions);
  template <class Side>
  void cut_off(Contest& contest, const Candidate& candidate, std::span<const Item> entries,
               bool go_right, Cut cut);

  RankReader reader_;
  Buffer<uint32_t> ranks_;
  Buffer<Item> items_, spare_;
  Buffer<double> counts_;
  Buckets buckets_;
  Scanner scanner_;
};

}  // namespace bagwood
