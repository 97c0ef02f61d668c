// A dense table as one tree sees it: the numbers' codes, and its own codes for categories.
// `Histograms` and `RandomCodes` add a search to it. Until the tree is written, a cut's column is
// its slot, and its place is the highest code that goes left.
#pragma once

#include "boost/levels.hpp"
#include "data/trees.hpp"

namespace bagwood::boosting {

class DenseColumns {
 public:
  static constexpr uint32_t kOnlyMissing = kMissing - 1;  // the cut that no other code is above

  DenseColumns(const Codes& codes, const Plan& plan) : codes_(codes), plan_(plan) {
    for (size_t slot = codes.n_numbers; slot < codes.order.size(); ++slot) {
      const uint32_t n_levels = codes.table.n_levels[codes.order[slot]];
      categories_.emplace_back(&codes.levels[(slot - codes.n_numbers) * codes.rows], n_levels);
      level_start_.push_back(level_start_.back() + n_levels);
    }
    own_.resize(categories_.size() * codes.rows);
  }

  // Writes the tree's tests and its order of levels, and finds the leaf of every row.
  void finish(std::span<const Branch> branches, Node* nodes, Buffer<int32_t>& level_order,
              uint16_t* leaf_of, Random& random) {
    int32_t* places = level_order.extend(level_start_.back());
    std::fill_n(places, level_start_.back(), -1);
    for (size_t b = 0; b < branches.size(); ++b) {
      if (!branches[b].left) continue;
      const Cut cut = branches[b].cut;
      nodes[b].test |= codes_.order[cut.column] << Node::kFlagBits;
      nodes[b].threshold = threshold(cut, plan_.random_cuts ? random.uniform() : 0.5);
      const size_t c = cut.column - codes_.n_numbers;
      if (cut.column >= codes_.n_numbers && places[level_start_[c]] < 0)
        categories_[c].write(places + level_start_[c], {&own_[c * codes_.rows], codes_.rows});
    }
    for (size_t first = 0; first < codes_.rows; first += kRoutedRows)
      for (size_t b = 0; b < branches.size(); ++b)
        if (branches[b].left) route(branches[b], b, first, leaf_of + first);
  }

 protected:
  static constexpr size_t kRoutedRows = 2048;  // whose leaves stay in the cache

  const Code* column(size_t slot) const {
    return slot < codes_.n_numbers ? &codes_.by_column[slot * codes_.rows]
                                   : &own_[(slot - codes_.n_numbers) * codes_.rows];
  }
  float sign(size_t slot, uint32_t place = 0) const {
    return place == kOnlyMissing ? 0 : plan_.sign(codes_.order[slot]);
  }
  size_t n_codes(size_t slot) const {
    return slot < codes_.n_numbers ? codes_.values[slot].lowest.size()
                                   : categories_[slot - codes_.n_numbers].n_codes();
  }

  const Codes& codes_;
  const Plan plan_;
  std::vector<LevelCodes> categories_;
  Buffer<Code> own_;  // by category and row

 private:
  double threshold(Cut cut, double share) const {
    if (cut.place + 1 >= n_codes(cut.column)) return kUnseen;
    if (cut.column >= codes_.n_numbers)
      return categories_[cut.column - codes_.n_numbers].threshold(cut.place);
    const Codes::Values& values = codes_.values[cut.column];
    return between(values.top(cut.place), values.lowest[cut.place + 1], share);
  }

  // Every row meets every split, 16 at a time, which in a small tree is quicker than a walk.
  void route(const Branch& split, uint16_t number, size_t first, uint16_t* __restrict at) const {
    const Code* codes = column(split.cut.column) + first;
    const Code mask = mask_for(split.cut.missing_right), cut = split.cut.place;
    const uint16_t ahead = split.left - number;
    for (size_t i = 0, size = std::min(kRoutedRows, codes_.rows - first); i < size; ++i) {
      const uint16_t move = ahead + is_above(codes[i], mask, cut);
      at[i] += at[i] == number ? move : 0;
    }
  }

  std::vector<size_t> level_start_{0};  // by category
};

}  // namespace bagwood::boosting
