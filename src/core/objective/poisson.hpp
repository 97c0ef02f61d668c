// Half the Poisson deviance. Targets are scaled but not centred, as a shift would change it.
#pragma once

#include "objective/regression.hpp"

namespace bagwood {

struct Poisson : RegressionStats {
  static constexpr Traits kTraits{.name = "poisson", .pure_leaf_is_target = true};
  using RegressionStats::RegressionStats;

  void prepare() {
    find_means();
    if (pure) return;
    range = uncut = 0;
    for (size_t k = 0; k < outputs; ++k)
      for (uint32_t i = 0; i < n; ++i) range = std::max(range, target(i, k));
    double* y = scaled.resize(n * outputs);
    for (uint32_t i = 0; i < n; ++i)
      for (size_t k = 0; k < outputs; ++k, ++y)
        if ((*y = target(i, k) / range) > 0)
          cost += raw_pairs[i].weight * *y * ln(target(i, k) / (origins[k] + offsets[k]));
    cost = std::max(cost, 0.0);
    cost_unit = range / outputs;
    for (size_t k = 0; k < outputs; ++k) {
      const double mean = (origins[k] + offsets[k]) / range;
      uncut -= weight * mean * ln(mean);
    }
  }

  struct Side : OutputSums {
    double uncut;

    Side(const Poisson& node, Buffer<double>& room) : OutputSums(node, room), uncut(node.uncut) {}
    double cost() const {  // less a part that no cut changes
      double cost = 0;
      for (double sum : sums) {
        if (sum <= 0) return kInfinity;  // a mean of 0 is not allowed
        cost -= sum * ln(sum / weight);
      }
      return cost;
    }
    double gain(double other_cost) const { return uncut - cost() - other_cost; }
  };

  double uncut = 0;  // Side::cost() of the whole node
};

}  // namespace bagwood
