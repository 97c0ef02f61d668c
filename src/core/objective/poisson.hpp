// Half the Poisson deviance. Targets are scaled but not centred, as a shift would change it.
#pragma once

#include "objective/regression.hpp"

namespace bagwood {

struct Poisson : RegressionStats {
  static constexpr Traits kTraits{.name = "poisson", .pure_leaf_is_target = true};
  using RegressionStats::RegressionStats;

  void prepare() {
    if (outputs == 1) {
      prepare_amounts(*this, Form::poisson, 1,
                      [pairs = raw_pairs](size_t i, size_t) { return Double4{pairs[i].target}; });
    } else {
      prepare_outputs(Form::poisson);
    }
    cost_unit = range / outputs;
  }
};

}  // namespace bagwood
