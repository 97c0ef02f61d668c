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
  float row_share;     // about this share of a bag's rows grows each tree
  float longest_step;  // of a leaf with one score
  // By column, or empty: 1 if the score must not fall as the column rises, and -1 for the reverse.
  std::vector<int8_t> signs;

  float sign(size_t column) const { return signs.empty() ? 0 : signs[column]; }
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

inline Float4 sums_of(std::span<const Drawn> rows) {
  Float4 sums[4] = {};
  size_t i = 0;
  for (; i + 4 <= rows.size(); i += 4)
    for (size_t k = 0; k < 4; ++k) sums[k] += rows[i + k].sums();
  for (; i < rows.size(); ++i) sums[0] += rows[i].sums();
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

struct Cut {
  float gain = 0;  // 0 if there is none
  uint32_t column = 0;
  uint32_t place = 0;  // what the search needs to know it by
  bool saw_missing = false, missing_right = false;
  float sign = 0;  // its column's, unless it only cuts off missing values
};

struct Branch {
  std::span<Drawn> rows;
  uint32_t parent = 0, depth = 0;
  float low = -INFINITY, high = INFINITY;  // the steps that its leaves may take
  uint32_t left = 0;                       // the first child, or 0 in a leaf
  Float4 sums{};
  Cut cut{};
  double weight = 0;

  float step(Float4 of, float l2) const { return std::clamp(of[0] / (of[1] + l2), low, high); }
};

// A threshold above `low` and up to `high`, at this share of the way.
inline double between(double low, double high, double share) {
  const double threshold = low * (1 - share) + high * share;  // cannot overflow
  return low < threshold && threshold <= high ? threshold : high;
}

// Scores cuts by the sums of one side. A side is worth G² / (H + λ), as in a Newton step,
// or less if that step is beyond the node's limits.
class Gains {
 public:
  Gains(const Plan& plan, const Branch& node)
      : node_(node.sums),
        l2_(plan.l2),
        least_(plan.min_leaf_rows - 0.5f),
        low_(node.low),
        high_(node.high),
        limited_(plan.longest_step < INFINITY || !plan.signs.empty()),
        before_(node_[0] * node_[0] / (node_[1] + l2_)) {
    if (limited_) before_ = worth(node.step(node_, l2_), node_[0], node_[1] + l2_);
  }

  // Of eight cuts. One that leaves too few rows on a side gains 0. So does one whose sign differs
  // from that of this side's step less the other's.
  Float8 operator()(Float8 gradient, Float8 hessian, Float8 count, Float8 signs) const {
    const Float8 rest = node_[0] - gradient;
    const Float8 one = greater(hessian, Float8{}) + l2_;  // rounding may take a difference below 0
    const Float8 other = greater(node_[1] - hessian, Float8{}) + l2_;
    const Int8 enough = below(all(least_), lesser(count, node_[2] - count));
    if (!limited_)
      return only(enough, gradient * (gradient / one) + rest * (rest / other) - before_);
    const Float8 a = lesser(greater(gradient / one, all(low_)), all(high_));
    const Float8 b = lesser(greater(rest / other, all(low_)), all(high_));
    const Float8 after = worth(a, gradient, one) + worth(b, rest, other);
    return only(enough & ~below(signs * (a - b), Float8{}), after - before_);
  }

 private:
  template <class Real>
  static Real worth(Real step, Real gradient, Real hessian) {
    return step * (2 * gradient - step * hessian);
  }

  Float4 node_;
  float l2_, least_, low_, high_;
  bool limited_;
  float before_;
};

// The sums of one side of many cuts.
struct Sides {
  std::vector<float> gradient, hessian, count;

  void clear(size_t size) {
    for (auto* sums : {&gradient, &hessian, &count}) sums->assign(padded(size), 0);
  }

  // If one of these cuts gains more than `gain`, raises it and returns the first that gains
  // most. Otherwise returns -1. `extra` is added to each side. `signs` are by cut, or null.
  int best(const Gains gains, size_t first, size_t end, Float4 extra, const float* signs,
           float& gain) const {
    const auto at = [&](size_t k) {
      return gains(load<Float8>(&gradient[k]) + extra[0], load<Float8>(&hessian[k]) + extra[1],
                   load<Float8>(&count[k]) + extra[2], signs ? load<Float8>(signs + k) : Float8{});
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
