// Draws a node's candidate columns, finds their best split, and parts the rows by it.
#pragma once

#include "split/column.hpp"
#include "split/lanes.hpp"

namespace bagwood {

// The columns that a node may use. Those known to be constant in it are kept at the front. Its
// descendants reorder only the rest, so in depth-first growth one list serves a whole tree.
struct ColumnPool {
  std::span<uint32_t> columns;
  uint32_t n_constant = 0;
};

struct Partition {
  uint32_t left_rows;
  uint32_t below, above;  // rows that hold the values on either side of the cut
};

class Splitter {
 public:
  Splitter(size_t threads, Progress& progress) : searches_(threads), progress_(progress) {}

  // The split is filled in place: copying one just after it is written stalls the processor.
  void find(const NodeStats& node, ColumnPool& pool, Random& random, Split& split);
  // Copies the rows that go left to the front of `to`, and the others to its back.
  Partition part(const Sample& sample, const Rows& from, const Rows& to, const Split& split);

 private:
  void draw_and_search(const NodeStats& node, ColumnPool& pool, Random& random, Split& split);
  void search(BestSplit& best, std::span<const uint32_t> columns, uint32_t first_draw,
              Random& random);

  void spend(size_t work);

  Lanes lanes_;
  RandomCuts random_cuts_;
  std::vector<ColumnSearch> searches_;  // by thread
  Progress& progress_;
  size_t work_ = 0;  // since the last look at the progress
  Buffer<uint8_t> varies_;

  SparseNode sparse_;

  // For partition.
  RankReader reader_;
  Buffer<uint8_t> codes_;
  Buffer<uint32_t> keys_;
};

}  // namespace bagwood
