// Each tree orders the levels of a category by their rows' mean step, and cuts that order like a
// number. The range of the steps is divided evenly, so nothing is sorted, however many levels there
// are. Levels that fall together share a code.
#pragma once

#include "boost/codes.hpp"
#include "boost/cuts.hpp"

namespace bagwood::boosting {

class LevelCodes {
 public:
  LevelCodes(const uint32_t* levels, uint32_t n_levels)
      : levels_(levels), n_levels_(n_levels), code_of_(n_levels + 1, kMissing) {}

  // Orders the levels by the root's rows, and calls set(row, code) for each of them.
  template <class Set>
  void order(const Branch& root, Random& random, Set set) {
    const uint32_t salt = random.next() | 1;
    const auto cell = [salt, levels = levels_](uint32_t row) {
      return size_t{levels[row]} * kFolds + (row * salt * 0x9e3779b1 >> 30);
    };
    sums_.assign((size_t{n_levels_} + 1) * kFolds, Float4{});
    Float4* sums = sums_.data();
    for (const Drawn& drawn : root.rows) sums[cell(drawn.row)] += drawn.sums();

    const float hessian = root.sums[1] + 1e-20f;
    mean_ = root.sums[0] / hessian;
    prior_ = kPriorRows * hessian / root.sums[2];
    assign_codes();
    if (n_levels_ <= kFewLevels || size_t{n_levels_} * kCommonRows <= root.rows.size()) {
      for (const Drawn& drawn : root.rows) set(drawn.row, code_of_[levels_[drawn.row]]);
      return;
    }
    // A rare level's step is mostly its own rows' noise, and the tree would split on little else.
    // So a row takes the code that its level would have without the rows of its own fold.
    code_of_cell_.assign(sums_.size(), kMissing);
    for (size_t level = 0; level < n_levels_; ++level) {
      const Float4* folds = sums + level * kFolds;
      for (size_t k = 0; k < kFolds; ++k)
        code_of_cell_[level * kFolds + k] =
            code_of_part_[part(step((folds[k ^ 1] + folds[k ^ 2] + folds[k ^ 3]) * (4.f / 3)))];
    }
    for (const Drawn& drawn : root.rows) set(drawn.row, code_of_cell_[cell(drawn.row)]);
  }

  size_t n_codes() const { return start_.size() - 1; }
  double threshold(size_t cut) const { return start_[cut + 1] - 0.5; }

  // Writes each level's place in the order, and the code of every row.
  void write(int32_t* places, std::span<Code> codes) const {
    std::vector<uint32_t> next = start_;
    for (size_t level = 0; level < n_levels_; ++level) places[level] = next[code_of_[level]]++;
    for (size_t i = 0; i < codes.size(); ++i) codes[i] = code_of_[levels_[i]];
  }

 private:
  static constexpr size_t kFolds = 4, kParts = 128, kFewLevels = 32, kCommonRows = 200;
  static constexpr float kPriorRows = 10;  // that shrink each level's step to the mean

  float step(Float4 sums) const { return (sums[0] - mean_ * sums[1]) / (sums[1] + prior_); }
  size_t part(float step) const {
    return std::min<float>(kParts - 1, std::max(0.f, (step - least_) * scale_));
  }

  void assign_codes() {
    steps_.resize(n_levels_);
    for (size_t level = 0; level < n_levels_; ++level) {
      const Float4* folds = &sums_[level * kFolds];
      steps_[level] = step((folds[0] + folds[1]) + (folds[2] + folds[3]));
    }
    const auto [least, most] = std::ranges::minmax(steps_);
    least_ = least;
    scale_ = kParts / (most - least + 1e-30f);
    uint32_t counts[kParts] = {};
    for (size_t level = 0; level < n_levels_; ++level)
      ++counts[code_of_[level] = part(steps_[level])];
    start_.assign(1, 0);
    for (size_t k = 0; k < kParts; ++k) {
      if (counts[k]) start_.push_back(start_.back() + counts[k]);
      code_of_part_[k] = start_.size() - 2;
    }
    for (Code& code : std::span(code_of_).first(n_levels_)) code = code_of_part_[code];
  }

  const uint32_t* levels_;  // by row
  uint32_t n_levels_;
  std::vector<Float4> sums_;  // by cell, which is a level and a fold
  std::vector<float> steps_;
  float mean_ = 0, prior_ = 0, least_ = 0, scale_ = 0;
  std::vector<Code> code_of_, code_of_cell_;
  Code code_of_part_[kParts] = {};
  std::vector<uint32_t> start_;  // each code's first place, and the end
};

}  // namespace bagwood::boosting
