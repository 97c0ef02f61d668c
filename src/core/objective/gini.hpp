// Gini impurity. Rows of weight W, of which n_c is in class c, cost the sum of n_c (W - n_c) / W.
#pragma once

#include "objective/classes.hpp"
#include "objective/residuals.hpp"

namespace bagwood {

struct Gini : ClassStats {
  static constexpr Traits kTraits{
      .name = "gini", .classifies = true, .pure_leaf_is_target = true, .two_rows_tie = true};
  using ClassStats::ClassStats;

  void prepare() {
    cost_unit = 2;  // on two classes, Gini is twice the squared error of a 0/1 target
    if (outputs == 1 && width_ == 2) {
      labels[0] = 0;
      labels[1] = 1;
      prepare_residuals(*this, raw_pairs);
      return copy_residuals_to_amounts(*this);
    }
    if (n_flags_) {
      cost_unit = (amounts.two_classes ? 2.0 : 1.0) / outputs;
      return prepare_flags(Form::squares);
    }
    sums = Sums::gini;
    count_classes();
    if (pure) return;
    if (n_classes == 2) return prepare_residuals(*this, raw_pairs);
    const double inverse = 1 / weight;
    for (double total : std::span(totals).first(n_classes))
      cost += total * ((weight - total) * inverse);
    cost_unit = 1.0 / outputs;
  }

  struct Side : ClassSide<Side> {
    using ClassSide::ClassSide;
    double term(uint32_t, double count) const { return count * (weight - count); }
    double change(uint32_t, double before, double w) const { return 2 * w * (weight - before); }
    double cost() const { return mixture / weight; }

    // For histograms, four sides at a time. A cost is finish() of the sum of the classes' terms.
    static Double4 terms(Double4 count, Double4 weight, Double4) {
      return count * (weight - count);
    }
    static Double4 finish(Double4 sum, Double4 per_weight) { return sum * per_weight; }
    // However a bin's rows are shared between two sides, they add at least this to the costs.
    // each(f) sums f(left of the bin, in it, right of it) over the classes. See docs/exactness.md.
    template <class Each>
    static Double4 least_added_cost(Each each, Double4 left_weight, Double4 weight,
                                    Double4 right_weight) {
      const Double4 per_left = 1 / left_weight, per_right = 1 / right_weight;
      Double4 left_purity{}, right_purity{};
      const Double4 squares = each([&](Double4 left, Double4 inside, Double4 right) {
        left_purity += left * left;
        right_purity += right * right;
        return inside * inside;
      });
      left_purity *= per_left * per_left;
      right_purity *= per_right * per_right;
      const Double4 slack = max((squares + weight * weight * left_purity) * per_left,
                                (squares + weight * weight * right_purity) * per_right);
      return -slack + each([&](Double4 left, Double4 inside, Double4 right) {
        return inside *
               min(1 + left_purity - 2 * per_left * left, 1 + right_purity - 2 * per_right * right);
      });
    }
  };
};

}  // namespace bagwood
