// Sums out-of-bag predictions, and finds the ensemble's loss after each of its trees on the way.
#pragma once

#include <bit>
#include <utility>

#include "predict/walk.hpp"

namespace bagwood {

// For one output. A row's loss is 1 for a wrong class, or its squared error in units of `scale`.
// With `brier`, a row of classes has the squared errors of its shares.
struct OobLoss {
  const double* targets;  // by row
  const double* weights;  // by row, at most 1
  double scale;           // more than any error of a row that has weight
  bool brier;

  double* sums;     // by row, `width` each; starts at zero
  int64_t* counts;  // by row: the trees that predicted it; starts at zero
  int64_t* first;   // by row: the first of them
  double* losses;   // by tree: the weighted loss of the rows that it or an earlier one predicted
};

// The first class with the largest mean. Sums that differ in their last bit can share a mean.
inline size_t predicted_class(const double* sums, size_t width, double count) {
  double top = sums[0];
  for (size_t k = 1; k < width; ++k) top = std::max(top, sums[k]);
  size_t best = 0, close = 0;
  for (size_t k = width; k-- > 0;) {
    const bool contends = sums[k] >= top * (1 - 0x1p-50);
    best = contends ? k : best;
    close += contends;
  }
  if (close > 1)
    while (best + 1 < width && sums[best] / count < top / count) ++best;
  return best;
}

inline double row_loss(const OobLoss& out, const Trees& trees, size_t row) {
  const double* sums = out.sums + row * trees.width;
  const double count = out.counts[row], target = out.targets[row];
  if (trees.scalar) {
    const double error = (*sums / count - target) / out.scale;
    return error * error;
  }
  if (!out.brier) return int64_t(predicted_class(sums, trees.width, count)) != target;
  double total = 0;
  for (size_t k = 0; k < trees.width; ++k) {
    const double error = sums[k] - (int64_t(k) == target ? count : 0);
    total += error * error;
  }
  return total / (count * count * out.scale * out.scale);
}

inline void add_oob_losses(const Trees& trees, const Matrix& matrix, const uint8_t* masks,
                           const OobLoss& arrays, size_t threads, Progress& progress) {
  // Losses are counted in whole units, so that the order in which threads add them is immaterial.
  const double units = uint64_t{1} << (62 - std::bit_width(matrix.rows));
  std::vector<int64_t> row_losses(matrix.rows);
  std::vector<std::atomic<int64_t>> changes(trees.size());

  const auto visit = [&](const LeafBatch& at) {
    const Trees local = trees;  // local copies, which writing the sums cannot change
    const OobLoss out = arrays;
    int64_t change = 0;
    for (size_t i = 0; i < at.rows.size(); ++i) {
      const size_t row = at.rows[i];
      double* sums = out.sums + row * local.width;
      local.add_value(at.tree, *at.leaves[i], 1, sums);
      const int64_t count = ++out.counts[row];
      if (count == 1) out.first[row] = at.tree;
      const int64_t loss = std::min(1.0, row_loss(out, local, row)) * out.weights[row] * units;
      change += loss - std::exchange(row_losses[row], loss);
    }
    changes[at.tree] += change;
  };
  run_walk({trees, matrix, masks, visit}, threads, progress);

  int64_t total = 0;
  for (size_t tree = 0; tree < trees.size(); ++tree)
    arrays.losses[tree] = (total += changes[tree]) / units;
}

}  // namespace bagwood
