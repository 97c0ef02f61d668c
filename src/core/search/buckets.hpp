// The search for large nodes: bucket, bound, refine. Rows are summed into buckets of neighbouring
// ranks, and the edges between buckets are scored. Only where a bound on the gain inside a bucket
// reaches the best cut so far are its rows sorted and scanned. Few are, and the result is exact.
#pragma once

#include "search/scan.hpp"

namespace bagwood {

// One candidate's ranks, by position in the node.
struct Ranks {
  const uint32_t* ranks;
  uint32_t low, high;
};

class Buckets {
 public:
  // Returns false, having done nothing, where sorting is the better way.
  bool search(Contest& contest, const Candidate& candidate, const Ranks& ranks);

 private:
  // The lowest rank, which is often a crowd of zeros or missing values, has a bucket to itself.
  struct Grid {
    uint32_t low, high, shift, origin, size;

    Grid() = default;
    Grid(const Ranks& ranks, uint32_t max_size);
    uint32_t bucket(uint32_t rank) const { return (rank - origin) >> shift; }
    uint32_t cut_after(uint32_t bucket) const { return origin + ((bucket + 1) << shift); }
  };

  void search_moments(Contest& contest, const Candidate& candidate, const uint32_t* ranks);
  void sum_moments(const Summary& node, const uint32_t* ranks);
  bool bound_moments(const Contest& contest);

  template <Form form>
  void search_classes(Contest& contest, const Candidate& candidate, const uint32_t* ranks);
  void sum_classes(const Contest& contest, const uint32_t* ranks, uint32_t pitch);

  template <class Scan>
  void refine(const Summary& node, const uint32_t* ranks, Scan scan);
  double* zeroed_cells(size_t size);

  Grid grid_;
  std::vector<Double4> cells_;
  // Of all buckets before each edge; edge b lies just before bucket b.
  Buffer<double> weights_, sums_, positives_, rows_, gains_, left_costs_, right_costs_;
  Buffer<uint8_t> open_;  // by bucket: its inside may hold the best cut
  Buffer<Item> items_, spare_;
  Scanner scanner_;
};

}  // namespace bagwood
