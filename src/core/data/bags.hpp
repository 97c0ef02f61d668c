// Bags are never stored: member t's bag is drawn again from (seed, t) whenever it is needed.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/random.hpp"

namespace bagwood {

// A unit is what one draw picks: a row, or a whole group of rows. Each stratum of units is
// drawn from separately.
struct Bags {
  uint64_t seed = 0;
  size_t n_rows = 0;
  bool replace = true;
  std::span<const uint32_t> units;          // stratum by stratum
  std::span<const uint32_t> stratum_sizes;  // in units
  std::span<const uint32_t> stratum_draws;
  std::span<const uint32_t> unit_of_row;  // empty where units are rows; else below n_rows

  // How many times each row is drawn.
  void draw(size_t member, std::vector<uint32_t>& counts) const {
    Random random(seed, member);
    counts.assign(n_rows, 0);
    const uint32_t* stratum = units.data();
    for (size_t s = 0; s < stratum_sizes.size(); stratum += stratum_sizes[s++]) {
      const uint32_t size = stratum_sizes[s];
      uint32_t draws = stratum_draws[s];
      if (replace && size == n_rows) {  // every row is a unit: no need to look it up
        while (draws--) ++counts[random.below(size)];
      } else if (replace) {
        while (draws--) ++counts[stratum[random.below(size)]];
      } else {  // Knuth's selection sampling
        for (uint32_t i = 0; i < size; ++i)
          draws -= counts[stratum[i]] = draws == size - i || random.below(size - i) < draws;
      }
    }
    if (unit_of_row.empty()) return;
    const std::vector<uint32_t> by_unit(counts);
    for (size_t row = 0; row < n_rows; ++row) counts[row] = by_unit[unit_of_row[row]];
  }

  // One bit for each row, lowest first, set where the member leaves the row out.
  size_t mask_size() const { return (n_rows + 7) / 8; }
  void left_out(size_t member, std::vector<uint32_t>& counts, uint8_t* mask) const {
    draw(member, counts);
    counts.resize(mask_size() * 8, 1);
    for (size_t byte = 0; byte < mask_size(); ++byte) {
      unsigned bits = 0;
      for (size_t bit = 0; bit < 8; ++bit) bits |= (counts[byte * 8 + bit] == 0) << bit;
      mask[byte] = bits;
    }
  }
};

// Draws rows by weight, with a guide table (Chen and Asau, 1974) in place of a search.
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
