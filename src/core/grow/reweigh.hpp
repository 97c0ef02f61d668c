// AdaBoost's passes over its rows' weights. Each does in one pass what takes NumPy several.
#pragma once

#include <algorithm>
#include <span>

#include "base/simd.hpp"

namespace bagwood {

// NumPy's pairwise sum, in its order. Each term is asked for once.
template <class Term>
double sum_pairwise(size_t begin, size_t end, const Term& term) {
  constexpr size_t kBlock = 128;
  const size_t n = end - begin;
  if (n > kBlock) {
    const size_t middle = begin + n / 16 * 8;
    return sum_pairwise(begin, middle, term) + sum_pairwise(middle, end, term);
  }
  double terms[kBlock];
  for (size_t i = 0; i < n; ++i) terms[i] = term(begin + i);
  Double4 low{}, high{};
  size_t i = 0;
  for (; i + 8 <= n; i += 8) low += load<Double4>(terms + i), high += load<Double4>(terms + i + 4);
  double total =
      ((low[0] + low[1]) + (low[2] + low[3])) + ((high[0] + high[1]) + (high[2] + high[3]));
  for (; i < n; ++i) total += terms[i];
  return total;
}

// Replaces each predicted class by 1 if it is wrong, or 0. Returns the wrong rows' share of weight.
inline double mark_wrong(std::span<double> predicted, const double* classes,
                         const double* weights) {
  const double wrong = sum_pairwise(0, predicted.size(), [=](size_t i) {
    return (predicted[i] = predicted[i] != classes[i] ? 1.0 : 0.0) * weights[i];
  });
  return wrong / sum_pairwise(0, predicted.size(), [=](size_t i) { return weights[i]; });
}

// Multiplies each weight by its factor, or by `least_factor` if that is more, and scales them to a
// sum of 1.
inline void reweigh(std::span<double> weights, const double* factors, double least_factor) {
  const double total = sum_pairwise(0, weights.size(), [=](size_t i) {
    return weights[i] *= std::max(factors[i], least_factor);
  });
  for (double& weight : weights) weight /= total;
}

}  // namespace bagwood
