// The losses that boosters and linear models descend: half the squared error of one score, the log
// loss of one log-odds, or the log loss of a softmax over `width` scores.
#pragma once

#include "objective/newton.hpp"

namespace bagwood {

struct Loss {
  size_t width;
  bool classifies;
  size_t span = Newton::span_for(width);

  // Returns one row's loss, and writes its 2 x span targets for a Newton step.
  [[gnu::always_inline]] double operator()(const double* scores, double y, double* targets) const {
    if (!classifies) {
      targets[0] = y - *scores, targets[1] = 1;
      return targets[0] * targets[0] / 2;
    }
    if (width == 1) {
      const double odds = exp_of(-std::abs(*scores)), likelier = 1 / (1 + odds);
      targets[0] = y - (*scores > 0 ? likelier : odds * likelier);
      targets[1] = odds * likelier * likelier;
      return ln(1 + odds) + std::max(*scores * (1 - 2 * y), 0.0);
    }
    double top = scores[0];
    for (size_t k = 0; k < width; ++k) top = std::max(top, targets[k] = scores[k]);
    for (size_t k = width; k < span; ++k) targets[k] = -kInfinity;
    Double4 totals{};
    for (size_t k = 0; k < span; k += 4) {
      const Double4 own = load<Double4>(targets + k);
      const Double4 odds = keep(less(splat(-kInfinity), own), exp_of(own - top));
      store(targets + k, odds), totals += odds;
    }
    const double total = sum(totals), inverse = 1 / total;
    for (size_t k = 0; k < span; k += 4) {
      const Double4 shares = load<Double4>(targets + k) * inverse;
      store(targets + k, -shares), store(targets + span + k, shares * (1 - shares));
    }
    targets[size_t(y)] += 1;
    return ln(total) + top - scores[size_t(y)];
  }
};

// Training rows in folds. Bag b learns from all folds but the b-th, which is out of its bag.
struct FoldedRows {
  Loss loss;
  std::span<const double> y;  // numbers, or classes from 0
  const double* weights;
  const uint8_t* fold;
};

}  // namespace bagwood
