// The losses that boosters and linear models minimise: half the squared error of one score, the log
// loss of one log-odds, or the log loss of a softmax over `width` scores.
#pragma once

#include "objective/newton.hpp"

namespace bagwood {

struct Loss {
  size_t width;
  bool classifies;
  size_t span = Newton::span_for(width);

  // Returns one row's loss, and writes `span` negative gradients and then `span` Hessians.
  [[gnu::always_inline]] double operator()(const double* scores, double y,
                                           double* gradients) const {
    if (!classifies) {
      gradients[0] = y - *scores;
      gradients[1] = 1;
      return gradients[0] * gradients[0] / 2;
    }
    if (width == 1) {
      const double odds = exp_of(-std::abs(*scores));  // of the less likely class
      const double likelier = 1 / (1 + odds);
      gradients[0] = y - (*scores > 0 ? likelier : odds * likelier);
      gradients[1] = odds * likelier * likelier;
      return ln(1 + odds) + std::max(*scores * (1 - 2 * y), 0.0);
    }
    // The softmax is worked out in place, in the gradients' memory.
    double highest = scores[0];
    for (size_t k = 0; k < width; ++k) {
      gradients[k] = scores[k];
      highest = std::max(highest, scores[k]);
    }
    for (size_t k = width; k < span; ++k) gradients[k] = -kInfinity;
    Double4 totals{};
    for (size_t k = 0; k < span; k += 4) {
      const Double4 logits = load<Double4>(gradients + k);
      const Double4 odds = keep(less(splat(-kInfinity), logits), exp_of(logits - highest));
      store(gradients + k, odds);
      totals += odds;
    }
    const double total = sum(totals), inverse = 1 / total;
    for (size_t k = 0; k < span; k += 4) {
      const Double4 probabilities = load<Double4>(gradients + k) * inverse;
      store(gradients + k, -probabilities);
      store(gradients + span + k, probabilities * (1 - probabilities));
    }
    gradients[size_t(y)] += 1;
    return ln(total) + highest - scores[size_t(y)];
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
