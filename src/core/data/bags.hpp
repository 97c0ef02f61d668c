// Bags are never stored: member t's bag is drawn again from (seed, t) whenever it is needed.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/random.hpp"

namespace bagwood {

// Draws by weight, with a guide table (Chen and Asau, 1974) in place of a search. Item i owns the
// stretch from ends[i - 1] up to ends[i].
class WeightedDraws {
 public:
  explicit WeightedDraws(std::vector<double> ends) : ends_(std::move(ends)), guide_(last_ + 2) {
    for (size_t i = 0; i < last_; ++i) guide_[cell(ends_[i]) + 1] = i + 1;
    for (size_t c = 1, most = 0; c < guide_.size(); ++c)
      guide_[c] = most = std::max<size_t>(most, guide_[c]);
  }

  // The item to which a chance in [0, 1) falls, when it is scaled to the whole length.
  size_t find(double chance) const {
    const double x = chance * total_;
    const auto passed = [&](size_t item) { return (item < last_) & (ends_[item] <= x); };
    size_t item = guide_[cell(x)];
    for (int k = 0; k < 2; ++k) item += passed(item);  // enough for most, and with no branch
    while (passed(item)) ++item;
    return item;
  }

 private:
  size_t cell(double x) const {
    return int64_t(std::min(1.0, std::max(0.0, x / total_)) * int64_t(last_));
  }

  const std::vector<double> ends_;
  const size_t last_ = ends_.size() - 1;
  const double total_ = ends_.back();
  std::vector<uint32_t> guide_;  // by cell: the items that end in earlier cells
};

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
  std::span<const double> unit_weights;   // along `units`; empty where all are equally likely
  bool holds_out = false;                 // so that heavy units are not in every bag

  // How many times each row is drawn.
  void draw(size_t member, std::vector<uint32_t>& counts) const {
    Random random(seed, member);
    counts.assign(n_rows, 0);
    const uint32_t* stratum = units.data();
    for (size_t s = 0; s < stratum_sizes.size(); stratum += stratum_sizes[s++]) {
      const uint32_t size = stratum_sizes[s];
      uint32_t draws = stratum_draws[s];
      if (!unit_weights.empty()) {
        const WeightedDraws by_weight(stretches(stratum - units.data(), size, member));
        while (draws--) ++counts[stratum[by_weight.find(random.uniform())]];
      } else if (replace && size == n_rows) {  // every row is a unit: no need to look it up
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

  // The running sum of a stratum's weights. Under `holds_out`, each unit is passed over by one
  // of every eight consecutive members, unless that would leave none to draw.
  std::vector<double> stretches(size_t first, size_t size, size_t member) const {
    Random turns(seed ^ 0x5555555555555555, member / 8);
    turns.skip(first);
    std::vector<double> ends(size);
    double end = 0;
    for (size_t i = 0; i < size; ++i)
      ends[i] = end += holds_out && turns.below(8) == member % 8 ? 0 : unit_weights[first + i];
    if (end == 0) std::partial_sum(&unit_weights[first], &unit_weights[first] + size, ends.data());
    return ends;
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

}  // namespace bagwood
