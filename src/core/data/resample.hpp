// Drawing rows by weight, with a guide table (Chen and Asau, 1974) in place of a search.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace bagwood {

// Row i owns the stretch from ends[i - 1] up to ends[i]. Counts how many of the chances, each
// in [0, 1) and scaled to the whole length, fall to each row.
inline void count_draws(std::span<const double> ends, std::span<const double> chances,
                        int64_t* counts) {
  const size_t last = ends.size() - 1;
  const double total = ends[last];
  const auto cell = [=](double x) -> size_t {
    return int64_t(std::min(1.0, std::max(0.0, x / total)) * last);
  };
  std::vector<uint32_t> guide(last + 2);  // by cell: the rows that end in earlier cells
  for (double end : ends.first(last)) ++guide[cell(end) + 1];
  std::partial_sum(guide.begin(), guide.end(), guide.begin());
  for (double chance : chances) {
    const double x = chance * total;
    const auto passed = [=](size_t row) { return (row < last) & (ends[row] <= x); };
    size_t row = guide[cell(x)];
    row += passed(row), row += passed(row);  // enough for most, with no branch to mispredict
    while (passed(row)) ++row;
    ++counts[row];
  }
}

}  // namespace bagwood
