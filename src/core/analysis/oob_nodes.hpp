// Leave-one-out means of a tree's out-of-bag rows, node by node. A row's mean leaves out its unit:
// the row itself, or its whole group.
#pragma once

#include <cstdint>
#include <span>

#include "base/threads.hpp"

namespace bagwood {

// A record is `width` weighted sums, and then the weight.
struct OobNodeSums {
  size_t width;
  std::span<const int64_t> parent;  // by node; -1 for the root
  const double* by_node;
  std::span<const int32_t> leaf;  // by row, with each unit's rows adjacent
  const int64_t* unit;
  const double* by_row;
};

// For each row, the nearest node that other units reach (or -1), and their mean there.
inline void leave_one_out_means(const OobNodeSums& sums, int64_t* nodes, double* means,
                                Progress& progress) {
  constexpr double kRounding = 1e-9;  // a smaller share of a node's weight is lost in subtracting
  const size_t width = sums.width, size = width + 1, n_rows = sums.leaf.size();
  std::vector<double> of_unit(sums.parent.size() * size);  // the current unit's record, by node
  const auto along_paths = [&](size_t begin, size_t end, auto visit) {
    for (size_t row = begin; row < end; ++row)
      for (int64_t node = sums.leaf[row]; node >= 0; node = sums.parent[node])
        for (size_t k = 0; k < size; ++k)
          visit(of_unit[node * size + k], sums.by_row[row * size + k]);
  };

  for (size_t begin = 0, end = 0, units = 0; begin < n_rows; begin = end) {
    if (++units % 1024 == 0) progress.check();
    while (end < n_rows && sums.unit[end] == sums.unit[begin]) ++end;
    const bool alone = end == begin + 1;  // then its record is the same all along its path
    if (!alone) along_paths(begin, end, [](double& sum, double amount) { sum += amount; });
    for (size_t row = begin; row < end; ++row) {
      int64_t& node = nodes[row];
      for (node = sums.leaf[row]; node >= 0; node = sums.parent[node]) {
        const double* all = sums.by_node + node * size;
        const double* left_out = alone ? sums.by_row + row * size : &of_unit[node * size];
        const double weight = all[width] - left_out[width];
        if (weight <= kRounding * all[width]) continue;
        for (size_t k = 0; k < width; ++k) means[row * width + k] = (all[k] - left_out[k]) / weight;
        break;
      }
    }
    if (!alone) along_paths(begin, end, [](double& sum, double) { sum = 0; });
  }
}

}  // namespace bagwood
