// Arithmetic on arrays, in an order that every instruction set keeps.
#pragma once

#include <numeric>

#include "base/simd.hpp"

namespace bagwood {

inline double sum(const double* values, size_t size) {
  Double4 sums{};
  size_t i = 0;
  for (; i + 4 <= size; i += 4) sums += load<Double4>(values + i);
  return std::accumulate(values + i, values + size, sum(sums));
}

inline double dot(const double* a, const double* b, size_t size) {
  Double4 sums{};
  size_t i = 0;
  for (; i + 4 <= size; i += 4) sums += load<Double4>(a + i) * load<Double4>(b + i);
  double total = sum(sums);
  for (; i < size; ++i) total += a[i] * b[i];
  return total;
}

// to += factor x from
inline void add_scaled(double* to, double factor, const double* from, size_t size) {
  size_t i = 0;
  for (; i + 4 <= size; i += 4)
    store(to + i, load<Double4>(to + i) + factor * load<Double4>(from + i));
  for (; i < size; ++i) to[i] += factor * from[i];
}

}  // namespace bagwood
