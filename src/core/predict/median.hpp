// AdaBoost.R2's vote: for each row, the least member value with half the weight at or below it.
#pragma once

#include <limits>
#include <span>

#include "base/simd.hpp"
#include "predict/walk.hpp"

namespace bagwood {

// Four rows at once, by bisection between values, which needs no sorting.
inline Double4 weighted_median(std::span<const Double4> values, std::span<const double> weights,
                               double half) {
  Double4 low = values[0], high = low;
  for (Double4 x : values) {
    low = min(low, x);
    high = max(high, x);
  }
  // Each step rules out a value at least, so the count matters only if some are not numbers.
  for (size_t step = 0; step < values.size() && largest(high - low) > 0; ++step) {
    const Double4 middle = low * 0.5 + high * 0.5;
    const Double4 pivot = where(at_least(middle, high), low, max(middle, low));
    Double4 weight{}, below = low, above = high;
    for (size_t t = 0; t < values.size(); ++t) {
      const Mask4 under = at_least(pivot, values[t]);
      weight += keep(under, splat(weights[t]));
      below = max(below, where(under, values[t], low));
      above = min(above, where(under, high, values[t]));
    }
    const Mask4 reached = at_least(weight, splat(half));
    high = where(reached, below, high);
    low = where(reached, low, above);
  }
  return low;
}

// `values` is by member and row.
inline void weighted_medians(const double* values, std::span<const double> weights,
                             std::span<double> medians, size_t threads, Progress& progress) {
  const size_t n = medians.size();
  double total = 0;
  for (double weight : weights) total += weight;
  parallel_ranges(n, 1024, threads, progress, [&](size_t begin, size_t end, size_t) {
    std::vector<Double4> four(weights.size());
    for (size_t i = begin; i < end; i += 4) {
      const size_t last = std::min<size_t>(3, n - 1 - i);
      for (size_t t = 0; t < four.size(); ++t) {
        const double* x = values + t * n + i;
        four[t] = last == 3 ? load<Double4>(x) : Double4{x[0], x[last > 0], x[last], x[last]};
      }
      const Double4 median = weighted_median(four, weights, total / 2);
      for (size_t k = 0; k <= last; ++k) medians[i + k] = median[k];
    }
  });
}

// The same for trees' own values. A thread takes the medians of a block of rows straight after its
// walk, so the values never leave that thread's cache.
inline void tree_medians(const Trees& trees, const Matrix& matrix, std::span<const double> weights,
                         double* medians, size_t threads, Progress& progress) {
  // Large trees are worth large blocks, as far as memory allows.
  const size_t worth = std::max(4 * trees.nodes.size() / trees.size(), tuning::kMedianRows);
  const size_t most = std::min(worth, std::max<size_t>((1 << 19) / trees.size(), 128));
  // A member's value costs about as much in the median as a few steps do in the walk.
  threads = std::clamp<size_t>(2 * count_steps(trees, matrix) / tuning::kThreadedSteps, 1, threads);
  std::vector<Buffer<double>> buffers(threads);
  each_block(matrix.rows, most, threads, progress, [&](size_t first, size_t count, size_t worker) {
    double* values = buffers[worker].resize(trees.size() * count);
    const auto keep_values = [=](const LeafBatch& at) { write_values(at, values, count); };
    run_walk({trees, matrix.slice_rows(first, count), nullptr, keep_values}, 1, progress);
    weighted_medians(values, weights, {medians + first, count}, 1, progress);
  });
}

}  // namespace bagwood
