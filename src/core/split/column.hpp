// The search of one column in one node, by whichever method suits them.
#pragma once

#include "split/histogram.hpp"
#include "split/random_cuts.hpp"
#include "split/reading.hpp"
#include "split/sparse.hpp"

namespace bagwood {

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
  void search(BestSplit& best, const Batch& batch);

 private:
  bool search_codes(BestSplit& best, const Candidate& candidate, Buffer<uint8_t>& room);
  bool search_ranks(BestSplit& best, Candidate candidate, uint32_t* ranks, double chance,
                    Buffer<uint8_t>& room);
  void sort_and_scan(BestSplit& best, const Candidate& candidate, const uint32_t* ranks,
                     uint32_t low, uint32_t high);
  // Sets the candidate's threshold, and returns the least rank that it sends right.
  static uint32_t draw_cut(const NodeStats& node, Candidate& candidate, uint32_t low, uint32_t high,
                           double chance);

  bool search_sparse(BestSplit& best, Candidate candidate, double chance, const SparseNode& sparse);
  template <class Side>
  void cut_off(BestSplit& best, const Candidate& candidate, std::span<const Item> entries,
               bool go_right, uint32_t cut);

  Buffer<uint8_t> bytes_[kMaxBatch];  // each column's buckets, by position
  Buffer<uint32_t> ranks_;
  Buffer<Item> items_, spare_;

  Histogram histogram_;
  Scanner scanner_;
};

}  // namespace bagwood
