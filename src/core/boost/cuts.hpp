// What every search for a booster's cuts shares: a tree's rows and nodes, and the gain of a cut.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "boost/floats.hpp"

namespace bagwood::boosting {

struct Plan {
  uint32_t max_leaves, max_features, min_leaf_rows;
  float l2;  // the penalty on leaves
  bool random_cuts;
  float rate;
  float row_share;  // about this share of a bag's rows grows each tree
};

// A row that was drawn for a tree. Its gradient and Hessian are weighted.
struct alignas(16) Drawn {
  float gradient, hessian, weight;
  uint32_t row;

  // Sums of rows are vectors of (gradient, Hessian, count, 0).
  Float4 sums() const {
    return (Float4)((load<Int4>(this) & Int4{-1, -1, 0, 0}) | (Int4)Float4{0, 0, 1, 0});
  }
};

struct Cut {
  float gain = 0;  // 0 if there is none
  uint32_t column = 0;
  uint32_t place = 0;  // what the search needs to know it by
  bool saw_missing = false, missing_right = false;
};

struct Branch {
  std::span<Drawn> rows;
  uint32_t parent = 0, depth = 0;
  uint32_t left = 0;  // the first child, or 0 in a leaf
  Float4 sums{};
  Cut cut{};
  double weight = 0;
};

// A threshold above `low` and up to `high`, at this share of the way.
inline double between(double low, double high, double share) {
  const double threshold = low * (1 - share) + high * share;  // cannot overflow
  return low < threshold && threshold <= high ? threshold : high;
}

// Scores cuts by the sums of one side. A side is worth G² / (H + λ), as in a Newton step.
class Gains {
 public:
  Gains(const Plan& plan, Float4 node)
      : node_(node),
        l2_(plan.l2),
        least_(plan.min_leaf_rows - 0.5f),
        before_(node[0] * node[0] / (node[1] + l2_)) {}

  // Of eight cuts. One that leaves too few rows on a side gains 0.
  Float8 operator()(Float8 gradient, Float8 hessian, Float8 count) const {
    const Float8 rest = node_[0] - gradient;
    const Float8 one = greater(hessian, Float8{}) + l2_;  // rounding may take a difference below 0
    const Float8 other = greater(node_[1] - hessian, Float8{}) + l2_;
    const Float8 after = gradient * (gradient / one) + rest * (rest / other);
    return only(below(all(least_), lesser(count, node_[2] - count)), after - before_);
  }

 private:
  Float4 node_;
  float l2_, least_, before_;
};

// The sums of one side of many cuts.
struct Sides {
  std::vector<float> gradient, hessian, count;

  void clear(size_t size) {
    for (auto* sums : {&gradient, &hessian, &count}) sums->assign(padded(size), 0);
  }

  // If one of these cuts gains more than `gain`, raises it and returns the first that gains
  // most. Otherwise returns -1. `extra` is added to each side.
  int best(const Gains gains, size_t first, size_t end, Float4 extra, float& gain) const {
    const auto at = [&](size_t k) {
      return gains(load<Float8>(&gradient[k]) + extra[0], load<Float8>(&hessian[k]) + extra[1],
                   load<Float8>(&count[k]) + extra[2]);
    };
    Float8 tops{}, starts{};
    for (size_t k = first; k < end; k += kLanes) {
      const Float8 found = at(k);
      starts = greater(starts, only(below(tops, found), all(int(k))));
      tops = greater(found, tops);
    }
    const float top = highest(tops);
    if (!(top > gain)) return -1;
    gain = top;
    const Float8 places = starts + Float8{0, 1, 2, 3, 4, 5, 6, 7};
    return -highest(-places - only(below(tops, all(top)), all(1e9f)));
  }
};

}  // namespace bagwood::boosting
