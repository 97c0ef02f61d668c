// A network's layers after the first. model/parts/network.py describes the arrays.
#pragma once

#include "base/vectors.hpp"

namespace bagwood {

struct Layers {
  static constexpr size_t kTogether = 32, kMostUnits = 128;

  const double *biases, *middle, *last;
  size_t bags, units, width;  // the units are a multiple of kTogether

  // From one row's inputs, by bag and unit, writes its scores, by bag and score.
  void run(const double* inputs, double* scores) const {
    double first[kMostUnits], second[kMostUnits];
    for (size_t b = 0; b < bags; ++b) {
      const double *own = biases + 2 * b * units, *weights = middle + b * units * units;
      for (size_t u = 0; u < units; u += 4)
        store(first + u, activate(load<Double4>(inputs + b * units + u) + load<Double4>(own + u)));
      for (size_t u = 0; u < units; u += kTogether) {
        Double4 sums[kTogether / 4] = {};
        for (size_t k = 0; k < units; ++k)
#pragma GCC unroll 8
          for (size_t v = 0; v < kTogether / 4; ++v)
            sums[v] += first[k] * load<Double4>(weights + k * units + u + 4 * v);
        for (size_t v = 0; v < kTogether; v += 4)
          store(second + u + v, activate(sums[v / 4] + load<Double4>(own + units + u + v)));
      }
      for (size_t k = b * width; k < (b + 1) * width; ++k)
        scores[k] = dot(second, last + k * units, units);
    }
  }

 private:
  static Double4 activate(Double4 x) { return x * min(max(x * 0.25 + 0.5, splat(0)), splat(1)); }
};

}  // namespace bagwood
