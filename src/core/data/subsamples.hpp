// The bags of random trees, as lists of rows. A bag of Bags costs time for every row of the table,
// and one of these only for the rows that it draws.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/random.hpp"

namespace bagwood {

class Subsamples {
 public:
  // `weights` is by row, or empty where all rows are equally likely.
  Subsamples(uint64_t seed, uint32_t n_rows, uint32_t size, bool replace,
             std::span<const double> weights)
      : seed(seed),
        n_rows(n_rows),
        size(size),
        replace(replace),
        weights(weights.begin(), weights.end()),
        n_present(n_rows - std::ranges::count(weights, 0.0)),
        ends_(weights.size()) {
    std::partial_sum(weights.begin(), weights.end(), ends_.begin());
  }

  // Then each bag lists its rows in order.
  bool takes_all() const { return !replace && size == n_present; }

  // Lists the member's rows. They repeat only with `replace` and `repeats`. `taken` is work space,
  // with a false for each row before and after.
  void draw(size_t member, bool repeats, std::vector<uint32_t>& rows,
            std::vector<bool>& taken) const {
    rows.clear();
    if (takes_all()) {
      for (uint32_t row = 0; row < n_rows; ++row)
        if (weights.empty() || weights[row] > 0) rows.push_back(row);
      return;
    }
    Random random(seed, member);
    std::span<const double> ends = ends_;
    std::vector<double> remaining;
    for (size_t drawn = 0, misses = 0; drawn < size;) {
      const uint32_t row = ends.empty() ? random.below(n_rows) : by_weight(ends, random);
      if (!taken[row] || (replace && repeats)) rows.push_back(row);
      if (!taken[row] || replace) {
        taken[row] = true;
        ++drawn;
      } else if (!ends.empty() && ++misses > n_rows / 16) {  // heavy rows hide the others
        remaining.resize(n_rows);
        double end = 0;
        for (size_t i = 0; i < n_rows; ++i) remaining[i] = end += taken[i] ? 0 : weights[i];
        ends = remaining;
        misses = 0;
      }
    }
    for (uint32_t row : rows) taken[row] = false;
  }

  const uint64_t seed;
  const uint32_t n_rows, size;
  const bool replace;
  const std::vector<double> weights;
  const uint32_t n_present;  // rows whose weight is not 0

 private:
  // Row i owns the stretch from ends[i - 1] up to ends[i].
  static uint32_t by_weight(std::span<const double> ends, Random& random) {
    const double x = random.uniform() * ends.back();
    return std::upper_bound(ends.begin(), ends.end() - 1, x) - ends.begin();
  }

  std::vector<double> ends_;
};

}  // namespace bagwood
