// The search for small nodes: eight candidate columns side by side in the lanes of a vector.
// A sorting network orders all eight at once, and one pass scores all their cuts, with no branch
// that depends on the data.
#pragma once

#include "split/scan.hpp"

namespace bagwood {

class Lanes {
 public:
  // A key is a rank above one byte of position.
  static constexpr uint32_t kMaxRows = 256, kMaxRank = (1 << 23) - 1;
  static_assert(kMaxRows <= NodeStats::kSmallRows, "lanes read the pairs of small nodes");

  // Queues a column, and says whether it varies in the node.
  bool add(BestSplit& best, uint32_t number, uint32_t draw) {
    if (count_ == kLanes) flush(best);
    const NodeStats& node = best.node;
    const Column& column = node.columns[number];
    const uint8_t* ranks = column.ranks;
    const uint32_t* rows = node.rows;
    const size_t n = node.n, lane = count_, stride = column.stride;
    const uint32_t mask = column.mask;
    uint32_t any = 0, all = UINT32_MAX;
    for (size_t i = 0; i < n; ++i) {
      const uint32_t rank = load<uint32_t>(ranks + rows[i] * stride) & mask;
      any |= rank, all &= rank;
      keys_[i][lane] = rank << 8 | i;
    }
    candidates_[lane].column = number, candidates_[lane].draw = draw;
    candidates_[lane].missing = Missing::absent;
    count_ = lane + (any != all);
    if (column.has_missing && any != all) add_twin(best);
    return any != all;
  }

  // Searches the queued columns.
  void flush(BestSplit& best);

  // If the last best was won here: its positions in the winner's order, and how many go left.
  const uint8_t* order() const { return order_; }
  uint32_t left_rows() const { return left_rows_; }

 private:
  static constexpr uint32_t kLanes = 8;

  void add_twin(BestSplit& best);
  void sort(uint32_t n);
  void keep_order(const BestSplit& best);
  template <class Spread>
  void score(BestSplit& best, uint32_t first_lane, Spread spread);

  alignas(32) int32_t keys_[kMaxRows + 8][kLanes] = {};  // with room to fill up the last block
  uint8_t order_[kMaxRows];
  uint32_t left_rows_ = 0;
  Candidate candidates_[kLanes];
  uint32_t count_ = 0;
  Scanner scanner_;
};

}  // namespace bagwood
