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

// e^x for x <= 0, as 2^k e^r with a small r. The C library's differs between machines in its last
// bit. Good to 1e-11, and never 0.
template <class Bits, class Real>
Real exponential(Real x) {
  const Real shifted = x * 1.4426950408889634 + (0x1.8p52 + 1023);  // k + 1023 in the low bits
  const Real r = x - (shifted - (0x1.8p52 + 1023)) * 0.6931471805599453, r2 = r * r, r4 = r2 * r2;
  const Real low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
  const Real high = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
  return (low + r4 * (high + r4 * (1. / 40320 + r * (1. / 362880)))) *
         std::bit_cast<Real>(std::bit_cast<Bits>(shifted) << 52);
}
inline double exp_of(double x) { return exponential<uint64_t>(x > -100 ? x : -100); }
inline Double4 exp_of(Double4 x) { return exponential<Bits4>(max(x, splat(-100))); }

}  // namespace bagwood
