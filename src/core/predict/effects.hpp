// An additive model's linear term. model/parts/linear.py describes the arrays.
#pragma once

#include <span>
#include <utility>

#include "base/vectors.hpp"
#include "data/matrix.hpp"

namespace bagwood {

struct LinearTerm {
  static constexpr size_t kRows = 256;

  std::span<const uint32_t> feature;
  const double *low, *high, *fill, *mean, *slopes;
  std::span<const uint32_t> category;
  const uint32_t* n_levels;
  const double* level_effects;
  size_t width;

  // For at most kRows rows, adds each effect to `sums`, which is by row, slot and score.
  // `slots` has one for each ramp and then each category. An effect with a negative one is skipped.
  void add(const Matrix& rows, const int64_t* slots, size_t n_slots, double* sums) const {
    const size_t down = n_slots * width;
    double values[kRows] = {}, ramps[kRows];
    size_t loaded = SIZE_MAX;
    const auto load_column = [&](size_t column) {
      if (std::exchange(loaded, column) == column) return;
      for (size_t i = 0; i < rows.rows; ++i) values[i] = rows.at(i, column);
    };
    for (size_t r = 0; r < feature.size(); ++r) {
      if (slots[r] < 0) continue;
      load_column(feature[r]);
      const double bottom = low[r], top = high[r], span = top > bottom ? top - bottom : 1;
      for (size_t i = 0; i < rows.rows; i += 4) {
        const Double4 x = load<Double4>(values + i);
        const Double4 ramp = (min(max(x, splat(bottom)), splat(top)) - bottom) / span;
        store(ramps + i, where(equal(x, x), ramp, splat(fill[r])) - mean[r]);
      }
      double* out = sums + slots[r] * width;
      if (down == 1)
        add_scaled(out, slopes[r], ramps, rows.rows);
      else
        for (size_t i = 0; i < rows.rows; ++i)
          add_scaled(out + i * down, ramps[i], slopes + r * width, width);
    }
    slots += feature.size();
    const double* effects = level_effects;
    for (size_t c = 0; c < category.size(); effects += (n_levels[c++] + size_t{1}) * width) {
      if (slots[c] < 0) continue;
      load_column(category[c]);
      for (size_t i = 0; i < rows.rows; ++i) {
        const size_t place = values[i] >= 0 && values[i] < n_levels[c] ? size_t(values[i]) + 1 : 0;
        add_scaled(sums + i * down + slots[c] * width, 1, effects + place * width, width);
      }
    }
  }
};

}  // namespace bagwood
