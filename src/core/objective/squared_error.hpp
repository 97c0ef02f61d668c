// Squared error. One output takes the fast methods, through residuals.hpp; several are scanned.
#pragma once

#include "objective/regression.hpp"
#include "objective/residuals.hpp"

namespace bagwood {

struct SquaredError : RegressionStats {
  static constexpr Traits kTraits{
      .name = "squared_error", .pure_leaf_is_target = true, .two_rows_tie = true};
  using RegressionStats::RegressionStats;

  void prepare() {
    outputs == 1 ? prepare_residuals(*this, raw_pairs) : find_means();
    if (outputs > 1 && !pure) scale_residuals([](double y) { return y * y; });
    cost_unit = outputs == 1 ? range * range : range * range / outputs;
  }

  struct Side : OutputSums {
    using OutputSums::OutputSums;
    double cost() const {  // less a part that no cut changes
      double cost = 0;
      for (double sum : sums) cost -= sum * (sum / weight);
      return cost;
    }
    double gain(double other_cost) const { return -cost() - other_cost; }
  };
};

}  // namespace bagwood
