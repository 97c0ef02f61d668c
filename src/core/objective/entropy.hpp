// Entropy. Rows of weight W, of which n_c is in class c, cost W ln W less the sum of n_c ln n_c.
#pragma once

#include "objective/classes.hpp"

namespace bagwood {

struct Entropy : ClassStats {
  static constexpr Traits kTraits{
      .name = "entropy", .classifies = true, .pure_leaf_is_target = true, .two_rows_tie = true};
  using ClassStats::ClassStats;

  void prepare() {
    cost_unit = 1.4426950408889634 / outputs;  // entropy is reported in bits
    if (n_flags_) return prepare_flags(Form::entropy);
    sums = Sums::entropy;
    count_classes();
    if (pure) return;
    const double inverse = 1 / weight;
    for (double total : std::span(totals).first(n_classes)) cost += total * -ln(total * inverse);
    if (sample.settings.monotonic.empty()) return;
    amounts.two_classes = true;
    prepare_one_output(*this, Form::entropy);
  }

  struct Side : ClassSide<Side> {
    using ClassSide::ClassSide;
    double* last_terms = counts + node.n_classes;
    double outputs = node.outputs;
    bool whole = node.sample.whole_weights;

    double x_log_x(double x) const {
      if (whole && x < kWholeXLogX.size()) return kWholeXLogX[static_cast<int32_t>(x)];
      return x > 0 ? x * ln(x) : 0;
    }
    double term(uint32_t c, double count) { return last_terms[c] = x_log_x(count); }
    double change(uint32_t c, double before, double w) {
      const double last = last_terms[c];
      return term(c, before + w) - last;
    }
    double cost() const { return outputs * x_log_x(weight) - mixture; }

    // For histograms, as in gini.hpp.
    static Double4 terms(Double4 count, Double4, Double4 per_weight) {
      return count * -ln(count * per_weight);
    }
    static Double4 finish(Double4 sum, Double4) { return sum; }
    template <class Each>
    static Double4 least_added_cost(Each each, Double4 left_weight, Double4, Double4 right_weight) {
      return each([&](Double4 left, Double4 inside, Double4 right) {
        return -inside * ln(max((left + inside) / (left_weight + inside),
                                (right + inside) / (right_weight + inside)));
      });
    }
  };
};

}  // namespace bagwood
