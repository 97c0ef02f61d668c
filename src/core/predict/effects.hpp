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
    double values[kRows] = {}, ramps[kRamps][kPitch];
    size_t loaded = SIZE_MAX;
    const auto load_column = [&](size_t column) {
      if (std::exchange(loaded, column) == column) return;
      for (size_t i = 0; i < rows.rows; ++i) values[i] = rows.at(i, column);
    };
    for (size_t first = 0, end = 1; first < feature.size(); first = end++) {
      if (slots[first] < 0) continue;
      while (end < std::min(feature.size(), first + kRamps) && slots[end] == slots[first]) ++end;
      double* out = sums + slots[first] * width;
      for (size_t r = first; r < end; ++r) {
        load_column(feature[r]);
        const double bottom = low[r], top = high[r], span = top > bottom ? top - bottom : 1;
        for (size_t i = 0; i < rows.rows; i += 4) {
          const Double4 x = load<Double4>(values + i);
          const Double4 ramp = (min(max(x, splat(bottom)), splat(top)) - bottom) / span;
          store(ramps[r - first] + i, where(equal(x, x), ramp, splat(fill[r])) - mean[r]);
        }
        if (down == 1) add_scaled(out, slopes[r], ramps[r - first], rows.rows);
      }
      for (size_t i = 0; down > 1 && i < rows.rows; ++i)
        add_ramps(ramps, i, slopes + first * width, end - first, out + i * down);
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

 private:
  static constexpr size_t kRamps = 16, kScores = 32;  // that are added at a time
  static constexpr size_t kPitch = kRows + 8;         // keeps ramps out of each other's cache sets

  // A network has many scores. They stay in registers while a row's ramps are added, in order.
  void add_ramps(const double (*ramps)[kPitch], size_t row, const double* own_slopes, size_t count,
                 double* out) const {
    size_t k = 0;
    for (; k + kScores <= width; k += kScores) {
      Double4 sums[kScores / 4];
#pragma GCC unroll 8
      for (size_t v = 0; v < kScores / 4; ++v) sums[v] = load<Double4>(out + k + 4 * v);
      for (size_t r = 0; r < count; ++r)
#pragma GCC unroll 8
        for (size_t v = 0; v < kScores / 4; ++v)
          sums[v] += ramps[r][row] * load<Double4>(own_slopes + r * width + k + 4 * v);
#pragma GCC unroll 8
      for (size_t v = 0; v < kScores / 4; ++v) store(out + k + 4 * v, sums[v]);
    }
    for (size_t r = 0; k < width && r < count; ++r)
      add_scaled(out + k, ramps[r][row], own_slopes + r * width + k, width - k);
  }
};

}  // namespace bagwood
