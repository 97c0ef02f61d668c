// Squared error. One output is searched by its residuals, and several by their amounts.
#pragma once

#include "objective/regression.hpp"
#include "objective/residuals.hpp"

namespace bagwood {

struct SquaredError : RegressionStats {
  static constexpr Traits kTraits{
      .name = "squared_error", .pure_leaf_is_target = true, .two_rows_tie = true};
  using RegressionStats::RegressionStats;

  void prepare() {
    if (outputs == 1) {
      prepare_residuals(*this, raw_pairs);
      copy_residuals_to_amounts(*this);
      cost_unit = range * range;
    } else {
      prepare_outputs(Form::squares);
      cost_unit = range * range / outputs;
    }
  }
};

}  // namespace bagwood
