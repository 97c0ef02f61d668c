// What squared error and Poisson share: their outputs are read as vectors, and leaves hold means.
#pragma once

#include "objective/outputs.hpp"

namespace bagwood {

struct RegressionStats : NodeStats {
  using NodeStats::NodeStats;
  using Side = AmountSide;

  void prepare_outputs(Form form) {
    prepare_amounts(*this, form, outputs, [this](size_t v) {
      return [values = sample.targets.values + 4 * v, rows = rows, step = outputs,
              rest = outputs - 4 * v](size_t i) {
        const double* y = values + rows[i] * step;
        if (rest >= 4) return load<Double4>(y);
        return Double4{y[0], rest > 1 ? y[1] : 0, rest > 2 ? y[2] : 0, 0};
      };
    });
  }
  void write_leaf(double* value) const {
    const double first = sums == Sums::residuals ? origin + offset : amounts.mean(0);
    value[0] = std::clamp(first, bounds.low, bounds.high);
    for (size_t k = 1; k < outputs; ++k) value[k] = amounts.mean(k);
  }
};

}  // namespace bagwood
