// A node's rows, gathered side by side and centred, ready for the split search.
#pragma once

#include <limits>

#include "data/sample.hpp"

namespace bagwood {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A weight got by subtraction is taken to be at least this share of the whole, as less is noise.
inline constexpr double kLeastShare = 1e-14;

// What the search works with. Gini on two classes is squared error on a 0/1 target.
enum class Form { moments, gini, entropy, vectors, poisson, medians };

// The range that monotonic constraints leave for a node's value.
struct Bounds {
  double low = -kInfinity, high = kInfinity;
};

// "Cost" is weight x impurity, and a split's gain is the cost that it removes. Targets are
// scaled to the node's own range, so their size never matters.
class NodeStats {
 public:
  static constexpr uint32_t kSmallRows = 256;

  explicit NodeStats(const Sample& sample);

  // A large node keeps its pairs in `spare`, which must have room for them.
  void describe(const Rows& rows, Pair* spare);
  // Writes the node's class shares, means or medians.
  void write_value(double* value) const;
  double impurity() const { return cost * cost_unit / weight; }
  // Undoes the scaling of the first output.
  double unscale(double target) const { return origin[0] + (offset[0] + target * range); }

  const Sample& sample;
  const size_t outputs;
  const uint32_t* rows = nullptr;
  const Pair* raw_pairs = nullptr;
  const Column* columns = nullptr;
  uint32_t n = 0;
  Bounds bounds;

  Form form = Form::moments;
  bool pure = false;
  bool ill_conditioned = false;  // the cost is so small that sums got by subtraction would drown it
  double weight = 0, cost = 0, cost_unit = 1;

  // By position in `rows`. A pair's target is weight x residual for moments. For classes it is the
  // class, but only in a small node: a large one's pairs are the raw ones, for their weights.
  const Pair* pairs = nullptr;
  Buffer<uint32_t> classes;  // by output and position, numbered among the classes present
  Buffer<double> targets;    // by position and output: vectors, poisson and medians

  uint32_t n_classes = 0;              // present in the node
  std::vector<uint32_t> labels;        // by class present
  std::vector<double> totals;          // by class present
  double range = 1;                    // of the targets
  double highest = 0, lowest = 0;      // residuals, for moments
  std::vector<double> origin, offset;  // by output; their sum is the mean or median

 private:
  void describe_moments(const Pair* source);
  double tally_classes();
  void describe_classes();
  void describe_vectors();

  std::vector<double> tally_;  // by label; zero between calls
  std::vector<uint32_t> class_of_label_;
  std::vector<Pair> small_;
  Pair* room_ = nullptr;  // where this node's pairs are written
  Buffer<Pair> sorted_;
};

}  // namespace bagwood
