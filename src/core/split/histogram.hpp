// The search for large nodes: bucket, bound, refine. Rows are summed into buckets of neighbouring
// ranks, and the edges between buckets are scored. Only where a bound on the gain inside a bucket
// reaches the best edge of any column are its rows sorted and scanned. Few are, and the result
// is exact.
//
// buckets.cpp sorts rows into buckets; moments.cpp and classes.cpp score and bound them.
#pragma once

#include <optional>

#include "split/scan.hpp"

namespace bagwood {

// How one column shares out a node's rows among at most 256 buckets.
struct Binning {
  const uint8_t* of_row;  // by position in the node
  uint32_t first, last;   // the outermost buckets that hold rows
  bool has_missing;       // then they are bucket 0, alone
  // Histogram start at the given ranks, or else at origin + (bucket << shift).
  const uint32_t* starts = nullptr;
  uint32_t origin = 0, shift = 0;
  const uint32_t* ranks = nullptr;  // by position, if they have been gathered

  // The least rank of a bucket, or the end of the last one.
  uint32_t start(uint32_t bucket) const {
    return starts ? starts[bucket] : origin + (bucket << shift);
  }
  bool is_exact() const { return !starts && shift == 0; }
  // Whether a bucket holds just one rank, and so has no cut inside.
  bool has_one_rank(uint32_t bucket) const {
    return bucket > last ||
           (starts ? starts[bucket] + 1 == starts[bucket + 1] : bucket == 0 || shift == 0);
  }
};

// A solid bucket that holds most of the rows, as zeros often do. Its sums are what the others
// leave.
using FrequentBin = std::optional<uint8_t>;

// One candidate's running sums. Edge b lies just before the b-th of its buckets.
struct Edges {
  Candidate candidate;
  Binning binning;
  uint32_t first, count;                // of the buckets; neither end is empty
  Buffer<double> weights, rows, gains;  // by edge
  Buffer<double> sums, positives;       // moments: by edge
  Buffer<double> counts;                // classes: by class and edge
  Buffer<double> left_costs, right_costs;

  // With room for whole vectors after edge 0.
  size_t size() const { return (count + 3) / 4 * 4 + 1; }
};

// Which of four edges the limits on leaves allow, given what lies on their left.
struct EdgeLimits {
  explicit EdgeLimits(const BestSplit& best)
      : total(splat(best.node.weight)),
        least(total * kLeastShare),
        first_cut(splat(best.min_rows)),
        last_cut(splat(best.node.n - best.min_rows)),
        min_weight(splat(best.min_weight)) {}

  Double4 right_of(Double4 left) const { return max(total - left, least); }
  Mask4 allow(Double4 rows, Double4 left) const {
    const Double4 by_rows = min(rows - first_cut, last_cut - rows);
    return at_least(min(by_rows, min(left, right_of(left)) - min_weight), Double4{});
  }

  Double4 total, least, first_cut, last_cut, min_weight;
};

class Histogram {
 public:
  static constexpr uint32_t kMost = 256;

  // How many buckets would pay in this node: none, if the candidate needs a scan.
  static uint32_t affordable(const BestSplit& best, const Candidate& candidate);

  // Offers the edges. The binning's arrays must last until the next refine().
  void score(BestSplit& best, Candidate candidate, const Binning& binning);
  // Offers the cuts inside the buckets of all candidates scored since the last call.
  void refine(BestSplit& best);

 private:
  void sum_moments(const NodeStats& node, const Binning& binning, FrequentBin frequent);
  void sum_classes(const BestSplit& best, const Binning& binning, FrequentBin frequent);
  template <class Add>
  void sum(size_t n, size_t length, const uint8_t* buckets, FrequentBin frequent, Add add);
  double* cells() { return reinterpret_cast<double*>(cells_.data()); }
  void score_edges(BestSplit& best, const Candidate& candidate, const Binning& binning,
                   uint32_t first, uint32_t end);
  void scan_open(BestSplit& best, const Edges& edges);

  // Each fills in the edges, and returns the best gain that is allowed.
  double score_moments(const BestSplit& best, Edges& edges, const double* cells);
  template <Form form>
  double score_classes(const BestSplit& best, Edges& edges, const double* cells);
  // Each lists the buckets whose inside may hold the best cut.
  void bound_moments(const BestSplit& best, const Edges& edges);
  template <Form form>
  void bound_classes(const BestSplit& best, const Edges& edges);
  // Each scans the rows of the b-th bucket.
  void scan_moments(BestSplit& best, const Edges& edges, uint32_t b, std::span<const Item> items);
  template <Form form>
  void scan_classes(BestSplit& best, const Edges& edges, uint32_t b, std::span<const Item> items);

  // Moments: four numbers a bucket. Classes: a line of buckets for each class, and one for rows.
  std::vector<Double4> cells_;
  size_t line_ = 0;  // the buckets in use, and empty ones for vectors to overrun
  std::vector<Edges> edges_;
  size_t unrefined_ = 0;  // among edges_
  Buffer<uint32_t> open_;
  Buffer<Item> items_, spare_;
  Scanner scanner_;
};

}  // namespace bagwood
