// What the regression objectives share: a centre for each output, and a copy of the targets.
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

struct RegressionStats : NodeStats {
  explicit RegressionStats(const Sample& sample)
      : NodeStats(sample), origins(outputs), offsets(outputs) {}

  // Sets the weight, each output's mean, the range, and whether the node is pure.
  void find_means() {
    weight = range = cost = 0;
    for (uint32_t i = 0; i < n; ++i) weight += raw_pairs[i].weight;
    for (size_t k = 0; k < outputs; ++k) {
      origins[k] = target(0, k);
      offsets[k] = 0;
      for (uint32_t i = 0; i < n; ++i) {
        offsets[k] += raw_pairs[i].weight * (target(i, k) - origins[k]);
        range = std::max(range, std::abs(target(i, k) - origins[k]));
      }
      offsets[k] /= weight;
    }
    origin = origins[0];
    offset = offsets[0];
    pure = range == 0;
  }
  // Fills `scaled` with the residuals over the range, and sums their weighted loss as the cost.
  template <class Loss>
  void scale_residuals(Loss loss) {
    double* y = scaled.resize(n * outputs);
    for (uint32_t i = 0; i < n; ++i)
      for (size_t k = 0; k < outputs; ++k, ++y)
        cost += raw_pairs[i].weight * loss(*y = (target(i, k) - origins[k] - offsets[k]) / range);
  }
  void write_leaf(double* value) const {
    value[0] = std::clamp(origin + offset, bounds.low, bounds.high);
    for (size_t k = 1; k < outputs; ++k) value[k] = origins[k] + offsets[k];
  }

  // By output. The centre is their sum; apart, they keep the digits of a target far from zero.
  std::vector<double> origins, offsets;
  Buffer<double> scaled;  // by position and output
};

// One side's weighted sum of each scaled output.
struct OutputSums {
  const RegressionStats& node;
  std::span<double> sums;
  double weight = 0;

  OutputSums(const RegressionStats& node, Buffer<double>& room)
      : node(node), sums(room.resize(node.outputs), node.outputs) {
    std::ranges::fill(sums, 0);
  }
  void add(uint32_t i) {
    const double w = node.raw_pairs[i].weight;
    weight += w;
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += w * node.scaled[i * sums.size() + k];
  }
  double value() const { return sums[0] / weight * node.range; }
};

}  // namespace bagwood
