// AdaBoost's passes over its rows' weights.
#pragma once

#include <algorithm>
#include <span>

#include "base/vectors.hpp"

namespace bagwood {

// Adds up sum_block(begin, size) in pairs, so that rounding errors do not grow with the rows.
template <class SumBlock>
double sum_pairwise(size_t begin, size_t size, const SumBlock& sum_block) {
  if (size <= 256) return sum_block(begin, size);
  const size_t half = size / 2;
  return sum_pairwise(begin, half, sum_block) + sum_pairwise(begin + half, size - half, sum_block);
}

inline double total_weight(const double* weights, size_t n) {
  return sum_pairwise(0, n, [=](size_t i, size_t size) { return sum(weights + i, size); });
}

// Replaces each predicted class by 1 if it is wrong, or 0. Returns the wrong rows' share of weight.
inline double mark_wrong(std::span<double> predicted, const double* classes,
                         const double* weights) {
  const size_t n = predicted.size();
  for (size_t i = 0; i < n; ++i) predicted[i] = predicted[i] != classes[i] ? 1.0 : 0.0;
  const auto wrong = [=](size_t i, size_t size) { return dot(&predicted[i], weights + i, size); };
  return sum_pairwise(0, n, wrong) / total_weight(weights, n);
}

// Multiplies each weight by its factor, or by `least_factor` if that is more, and scales them to a
// sum of 1.
inline void reweigh(std::span<double> weights, const double* factors, double least_factor) {
  for (size_t i = 0; i < weights.size(); ++i) weights[i] *= std::max(factors[i], least_factor);
  const double total = total_weight(weights.data(), weights.size());
  for (double& weight : weights) weight /= total;
}

}  // namespace bagwood
