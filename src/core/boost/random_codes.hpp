// The best of one random cut in each of a few columns. It needs no histogram: a row's codes in
// eight columns are compared with their cuts at once, and its gradient is added under that mask.
#pragma once

#include "boost/dense.hpp"

namespace bagwood::boosting {

class RandomCodes : public DenseColumns {
 public:
  RandomCodes(const Codes& codes, const Plan& plan)
      : DenseColumns(codes, plan),
        first_own_(categories_.empty() ? SIZE_MAX : codes.n_numbers / kLanes),
        numbers_(padded(codes.order.size()) / kLanes) {
    if (categories_.empty()) return;
    own_blocks_.assign(&codes.by_block[first_own_ * codes.rows], codes.by_block.end());
  }

  void start(const Branch& root, Random& random) {
    std::iota(numbers_.begin(), numbers_.end(), 0);
    for (size_t c = 0; c < categories_.size(); ++c) {
      const size_t slot = codes_.n_numbers + c;
      auto* own = reinterpret_cast<char*>(&own_blocks_[(slot / kLanes - first_own_) * codes_.rows]);
      categories_[c].order(root, random, [=](uint32_t row, Code x) {
        store(own + (row * kLanes + slot % kLanes) * sizeof x, x);
      });
    }
  }

  Cut find(std::span<const Branch> branches, uint32_t b, Random& random) {
    const Branch& node = branches[b];
    draw_blocks(node.rows, random);
    for (size_t k = 0; k < std::min<size_t>(plan_.max_features, varying_.size()); ++k) {
      std::swap(varying_[k], varying_[k + random.below(varying_.size() - k)]);
      draw_cut(blocks_[varying_[k] / kLanes], varying_[k] % kLanes, random);
    }
    const Gains gains(plan_, node);
    Cut best;
    for (const Block& block : blocks_) {
      if (!block.chosen) continue;
      for (const bool missing_right : {true, false}) {
        const Float8 found = score(gains, node.rows, block, mask_for(missing_right));
        if (const float top = highest(found); top > best.gain) {
          const uint32_t lane = std::countr_one(lanes_of(below(found, all(top))));
          best = {top,
                  uint32_t(block.number * kLanes + lane),
                  uint32_t(block.cuts[lane]),
                  block.missing[lane] != 0,
                  missing_right,
                  block.signs[lane]};
        }
        if (!block.chose_missing) break;
      }
    }
    return best;
  }

  auto sides(Cut cut) const {
    const char* codes = reinterpret_cast<const char*>(block(cut.column / kLanes));
    codes += cut.column % kLanes * sizeof(Code);
    return [=, mask = mask_for(cut.missing_right)](uint32_t row) {
      return is_above(load<Code>(codes + row * sizeof(Short8)), mask, cut.place);
    };
  }

 private:
  static constexpr double kLeastShare = 0.6;  // of the varying columns that are read, to be cut

  struct Block {
    Short8 low, high, missing;  // of the node's codes
    Short8 cuts;                // no code is above that of a column that was not chosen
    uint32_t number;
    bool chosen = false, chose_missing = false;
    float signs[kLanes] = {};
  };

  const Short8* block(size_t number) const {
    return number < first_own_ ? &codes_.by_block[number * codes_.rows]
                               : &own_blocks_[(number - first_own_) * codes_.rows];
  }

  // Finds the range of the codes in one block after another, until enough columns vary.
  void draw_blocks(std::span<const Drawn> rows, Random& random) {
    blocks_.clear();
    size_t count = 0;
    for (size_t k = 0; k < numbers_.size() && count * kLeastShare < plan_.max_features; ++k) {
      std::swap(numbers_[k], numbers_[k + random.below(numbers_.size() - k)]);
      const Short8* codes = block(numbers_[k]);
      Short8 low = Short8{} + kMissing, high{}, any{};
      for (const Drawn& drawn : rows) {
        const Short8 x = codes[drawn.row];
        low = kLesser(low, x);
        high = kGreater(high, x & (kMissing - 1));
        any |= x;
      }
      const Short8 missing = any & kMissing;
      const Short8 varies = (low < high) | ((low == high) & (missing != 0));
      blocks_.push_back({low, high, missing, Short8{} + kMissing, numbers_[k]});
      varying_.resize(count + kLanes);
      for (size_t lane = 0; lane < kLanes; ++lane) {
        varying_[count] = k * kLanes + lane;
        count -= varies[lane];
      }
    }
    varying_.resize(count);
  }

  // The cut is uniform among the node's codes. With one code, only missing values can be cut off.
  void draw_cut(Block& block, size_t lane, Random& random) const {
    const Code low = block.low[lane], high = block.high[lane];
    block.cuts[lane] = low < high ? low + random.below(high - low) : kOnlyMissing;
    block.signs[lane] = sign(block.number * kLanes + lane, block.cuts[lane]);
    block.chosen = true;
    block.chose_missing |= block.missing[lane] != 0;
  }

  Float8 score(const Gains& gains, std::span<const Drawn> rows, const Block& chosen,
               Code mask) const {
    const Short8 *codes = block(chosen.number), cuts = chosen.cuts;
    Float8 gradients[2] = {}, hessians[2] = {};  // two rows at a time hide the wait for each sum
    Int8 count{};
    const auto add = [&](const Drawn& drawn, size_t k) {
      const Int8 above = widened((codes[drawn.row] & mask) > cuts);
      gradients[k] += only(above, all(drawn.gradient));
      hessians[k] += only(above, all(drawn.hessian));
      count -= above;
    };
    for (size_t i = 0; i + 1 < rows.size(); i += 2) {
      add(rows[i], 0);
      add(rows[i + 1], 1);
    }
    if (rows.size() % 2) add(rows.back(), 0);
    return gains(gradients[0] + gradients[1], hessians[0] + hessians[1],
                 __builtin_convertvector(count, Float8), load<Float8>(chosen.signs));
  }

  size_t first_own_;  // the first block that holds a category, and so is this tree's own
  std::vector<Short8> own_blocks_;
  std::vector<uint32_t> numbers_;  // of the blocks; those that a node has drawn come first
  std::vector<Block> blocks_;
  std::vector<uint32_t> varying_;  // columns, by their place among the lanes of `blocks_`
};

}  // namespace bagwood::boosting
