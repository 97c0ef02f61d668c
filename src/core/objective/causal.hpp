// The splits of a causal forest (Athey, Tibshirani and Wager, 2019).
//
// Each node fits the slope τ of the outcome Y on the treatment W, and relabels its rows as
//
//   ρ = (W - mean W) ((Y - mean Y) - τ (W - mean W))
//
// which is how hard each pulls on that slope. A cut gains the squared error of ρ that it removes.
// Each side must be able to fit a slope of its own. So it needs some rows above the node's mean W
// and as many others (parameter 0), and a share of the node's squared error of W (parameter 1).
//
// A row's first target orders the levels of categories. Its second is Y, and its third W.
#pragma once

#include "base/sort.hpp"
#include "objective/node_stats.hpp"

namespace bagwood {

struct Causal : NodeStats {
  static constexpr Traits kTraits{.name = "causal", .n_parameters = 2};

  explicit Causal(const Sample& sample)
      : NodeStats(sample),
        least_rows_(sample.settings.parameters[0]),
        least_share_(sample.settings.parameters[1]) {
    if (outputs != 3) throw std::invalid_argument("causal splits need three targets");
  }

  void prepare() {
    double mean_y = 0, mean_w = 0, covariance = 0;
    weight = cost = 0;
    for (uint32_t i = 0; i < n; ++i) {
      weight += raw_pairs[i].weight;
      mean_y += raw_pairs[i].weight * target(i, 1);
      mean_w += raw_pairs[i].weight * target(i, 2);
    }
    mean_y /= weight;
    mean_w /= weight;

    Row* centred = rows_.resize(n);
    above_ = squares_ = 0;
    for (uint32_t i = 0; i < n; ++i) {
      centred[i] = {raw_pairs[i].weight, target(i, 2) - mean_w, target(i, 1) - mean_y};
      const auto [row_weight, w, y] = centred[i];
      above_ += w > 0;
      squares_ += row_weight * w * w;
      covariance += row_weight * w * y;
    }
    pure = std::min(above_, n - above_) < 2 * least_rows_ || !(squares_ > 0);
    if (pure) return;

    const double slope = covariance / squares_;
    for (Row& row : rows_) {
      row.label = row.treatment * (row.label - slope * row.treatment);
      cost += row.weight * row.label * row.label;
    }
    pure = cost == 0;
  }

  // A leaf's effect comes from other rows: see fitting/causal/honest.py.
  void write_leaf(double* value) const { *value = 0; }

  // Calls offer(left rows, their weight, gain) for each cut that leaves both sides a slope. The
  // labels and the centred treatments each add up to 0, which gives the right side's sums.
  template <class Offer>
  void each_cut(std::span<const Item> items, Buffer<double>&, Offer offer) const {
    const double least_spread = least_share_ * squares_;
    double left = 0, labels = 0, treatments = 0, squares = 0, above = 0;
    for (uint32_t i = 1; i < n; ++i) {
      const Row& row = rows_[items[i - 1].row];
      left += row.weight;
      labels += row.weight * row.label;
      treatments += row.weight * row.treatment;
      squares += row.weight * row.treatment * row.treatment;
      above += row.treatment > 0;
      if (std::min(above_ - above, n - i - (above_ - above)) < least_rows_) return;
      if (std::min(above, i - above) < least_rows_ || items[i].key == items[i - 1].key) continue;
      const double right = weight - left, shift = treatments * treatments;
      if ((squares - least_spread) * left > shift &&
          (squares_ - squares - least_spread) * right > shift && right > 0)
        offer(i, left, labels * labels * weight / (left * right));
    }
  }

 private:
  struct Row {
    double weight, treatment, label;
  };

  const double least_rows_, least_share_;
  double above_ = 0;    // how many rows have more than the mean treatment
  double squares_ = 0;  // of the centred treatments
  Buffer<Row> rows_;    // by position
};

}  // namespace bagwood
