// Half the Poisson deviance. Targets are scaled but not centred, as a shift would change it.
#pragma once

#include "objective/regression.hpp"

namespace bagwood {

struct Poisson : RegressionStats {
  static constexpr Traits kTraits{.name = "poisson", .pure_leaf_is_target = true};
  using RegressionStats::RegressionStats;

  void prepare() {
    outputs == 1 ? prepare_one_output(*this, Form::poisson) : prepare_outputs(Form::poisson);
    cost_unit = range / outputs;
  }
};

}  // namespace bagwood
