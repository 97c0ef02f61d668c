// The search for large nodes: bucket, bound, refine. Rows are summed into buckets of neighbouring
// ranks, and the edges between buckets are scored. Only where a bound on the gain inside a bucket
// reaches the best cut so far are its rows sorted and scanned. Few are, and the result is exact.
//
// buckets.cpp sorts rows into buckets; moments.cpp and classes.cpp score and bound them.
#pragma once

#include "search/scan.hpp"

namespace bagwood {

// Buckets come from a column's codes, by row of the table...
struct Codes {
  const uint8_t* bytes;
  size_t stride;
};

// ...or from its ranks, by position in the node.
struct Ranks {
  const uint32_t* ranks;
  uint32_t low, high;
};

class Buckets {
 public:
  // Whether so many buckets beat sorting. Exact ones hold one rank each.
  static bool suits(const Contest& contest, const Candidate& candidate, uint32_t size, bool exact);

  // Says whether the column varies in the node.
  bool search(Contest& contest, const Candidate& candidate, Codes codes);
  // Returns false, having done nothing, where sorting is the better way.
  bool search(Contest& contest, const Candidate& candidate, Ranks ranks, bool low_is_missing);

 private:
  static uint32_t round_up(uint32_t n) { return (n + 3) & ~3u; }
  // The least rank of a bucket, or the end of the last one.
  uint32_t start(uint32_t bucket) const {
    return starts_ ? starts_[bucket] : origin_ + (bucket << shift_);
  }
  double* cell(size_t bucket) { return reinterpret_cast<double*>(cells_.data()) + bucket * pitch_; }
  bool is_empty(uint32_t bucket);

  template <class BucketOf, class RankOf>
  void search(Contest& contest, Candidate candidate, uint32_t size, bool has_missing,
              BucketOf bucket_of, RankOf rank_of);
  template <class BucketOf>
  void sum(const Contest& contest, uint32_t size, BucketOf bucket_of);
  template <class BucketOf, class RankOf>
  void refine(Contest& contest, const Candidate& candidate, BucketOf bucket_of, RankOf rank_of);

  // Each offers the edges between the buckets in use, and lists those to open.
  void score_moments(Contest& contest, const Candidate& candidate);
  void bound_moments(const Contest& contest);
  template <Form form>
  void score_classes(Contest& contest, const Candidate& candidate);
  // Each scans the rows of the b-th bucket in use.
  void scan_moments(Contest& contest, const Candidate& candidate, uint32_t b,
                    std::span<const Item> items);
  template <Form form>
  void scan_classes(Contest& contest, const Candidate& candidate, uint32_t b,
                    std::span<const Item> items);

  const uint32_t* starts_ = nullptr;
  uint32_t origin_ = 0, shift_ = 0;
  bool exact_ = false;
  std::vector<Double4> cells_;
  uint32_t pitch_ = 4;              // doubles in a cell
  Buffer<uint32_t> bucket_rows_;    // for classes under a limit on leaves
  uint32_t first_ = 0, count_ = 0;  // the buckets in use; neither end is empty
  // By edge, of all buckets in use before it; edge b lies just before the b-th.
  Buffer<double> weights_, rows_, sums_, positives_, counts_, gains_, left_costs_, right_costs_;
  Buffer<uint32_t> open_;  // buckets whose inside may hold the best cut
  Buffer<uint8_t> is_open_;
  Buffer<Item> items_, spare_;
  Scanner scanner_;
};

}  // namespace bagwood
