// Gauss-Legendre quadrature on [0, 1]. n points integrate polynomials below degree 2n exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace bagwood {

struct Point {
  double at, weight;
};

// The points needed for products of up to n factors a (1 - t) + b t, with a and b in [0, 1].
// On the ellipse |t| + |1 - t| = cosh s these stay below exp(n s^2 / 2), so the error of q points
// falls as exp(-2 q^2 / n): from 88 factors on, it is below rounding before the rule is exact.
inline size_t points_for(size_t factors) {
  return std::min((factors + 1) / 2, static_cast<size_t>(std::sqrt(22. * factors)) + 1);
}

// By Newton's method, and without the C library's cosine, whose last bit varies between machines.
inline std::vector<Point> gauss_legendre(size_t n) {
  std::vector<Point> points(n);
  for (size_t i = 0; i < n; ++i) {
    const double angle = std::numbers::pi * (i + 0.75) / (n + 0.5);
    double x = 1, slope = 0;
    for (int k = 30; k > 0; k -= 2) x = 1 - x * angle * angle / (k * (k - 1));
    for (int round = 0; round < 6; ++round) {
      double value = x, previous = 1;  // of Legendre's polynomials
      for (size_t k = 2; k <= n; ++k) {
        const double next = ((2 * k - 1) * x * value - (k - 1) * previous) / k;
        previous = value;
        value = next;
      }
      slope = n * (previous - x * value) / ((1 - x) * (1 + x));
      x -= value / slope;
    }
    points[i] = {(1 - x) / 2, 1 / ((1 - x) * (1 + x) * slope * slope)};
  }
  return points;
}

}  // namespace bagwood
