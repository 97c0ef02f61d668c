// One Newton step on a loss, with an L2 penalty λ on the leaves (parameter 0).
//
// A row's targets are the loss's negative gradients g, one for each score, and then its Hessians h
// (the diagonal). A leaf holds G / (H + λ) for each score, where G and H are their weighted sums.
// A cut gains G² / (H + λ) on both sides less that of the node. That is squared error with weights
// h and targets g / h, and with one more row of weight λ and target 0 on each side.
//
// With several scores, a node is searched along one direction in which its rows' gradients vary
// much. So one tree serves all classes, and its search costs no more than for one.
#pragma once

#include "base/vectors.hpp"
#include "objective/residuals.hpp"

namespace bagwood {

struct Newton : NodeStats {
  static constexpr Traits kTraits{.name = "newton", .n_parameters = 1};
  using Side = ResidualSide;

  // The length of a row's gradients, and of its Hessians. Several are padded to whole vectors.
  static size_t span_for(size_t width) { return width == 1 ? 1 : (width + 3) / 4 * 4; }

  explicit Newton(const Sample& sample)
      : NodeStats(sample, 1),
        l2(sample.settings.parameters[0]),
        span(span_for(sample.targets.width)),
        totals_(2 * span),
        start_(span),
        direction_(span),
        squares_(span) {
    if (sample.targets.outputs != 2 * span || !(l2 >= 0))
      throw std::invalid_argument("Newton steps need gradients, Hessians and a penalty");
  }

  void prepare() {
    const auto [gradient_sum, longest_step] = span == 1 ? read_one() : read_along_direction();
    cost = highest = lowest = 0;
    sums = Sums::residuals;
    pure = longest_step < 1e-100;
    if (pure) return;

    range = longest_step;
    cost_unit = range * range;
    offset = gradient_sum / (weight + 2 * l2);
    // The sums are local, since a write to a pair could otherwise change them.
    const double inverse = 1 / range, centre = offset;
    double squares = 0, most = 0, least = 0;
    for (Pair& pair : std::span(spare_pairs, n)) {
      const double residual = (pair.target - centre) * inverse;
      pair.target = pair.weight * residual;
      squares += pair.target * residual;
      most = std::max(most, residual);
      least = std::min(least, residual);
    }
    highest = most;
    lowest = least;
    prior = {l2, l2 * -offset * inverse};
    cost = squares + 2 * l2 * offset * offset / cost_unit;
    split_penalty = gradient_sum * gradient_sum / (weight + l2) - gradient_sum * offset;
  }

  void write_leaf(double* value) const {
    for (size_t k = 0; k < sample.targets.width; ++k)
      value[k] = totals_[k] / std::max(totals_[span + k] + l2, kLeastHessian);
  }

  const double l2;
  const size_t span;

 private:
  // In the search, a row's Hessian is raised so that its step is no longer than this.
  // One confidently wrong row would otherwise set the scale of all residuals.
  static constexpr double kLongestStep = 100, kLeastHessian = 1e-12;

  const double* targets_of(size_t i) const { return sample.targets.values + rows[i] * 2 * span; }

  struct Steps {
    double gradient_sum, longest;
  };

  // Sets the weight, and each pair to (weight, step). derivatives(i) gives (Hessian, gradient).
  template <class Derivatives>
  Steps take_steps(Derivatives derivatives) {
    const Pair* raw = raw_pairs;
    Pair* out = spare_pairs;
    double gradient_sum = 0, hessian_sum = 0, longest = 0;
    for (size_t i = 0, size = n; i < size; ++i) {
      auto [hessian, gradient] = derivatives(i);
      const double w = raw[i].weight;
      hessian = std::max(hessian, kLeastHessian);
      if (std::abs(gradient) > hessian * (kLongestStep / 2))  // spares most rows the division
        hessian = std::max(hessian, std::abs(gradient) / kLongestStep);
      const double step = gradient / hessian;
      out[i] = {w * hessian, step};
      gradient_sum += w * gradient;
      hessian_sum += w * hessian;
      longest = std::max(longest, std::abs(step));
    }
    weight = hessian_sum;
    return {gradient_sum, longest};
  }

  Steps read_one() {
    double hessian_sum = 0, weight_sum = 0;
    const Steps steps =
        take_steps([&, raw = raw_pairs, at = rows, all = sample.targets.values](size_t i) {
          const double hessian = all[size_t{at[i]} * 2 + 1];
          hessian_sum += raw[i].weight * hessian;
          weight_sum += raw[i].weight;
          return Pair{hessian, raw[i].target};
        });
    totals_[0] = steps.gradient_sum;
    totals_[1] = hessian_sum;
    cover = weight_sum;
    return steps;
  }

  Steps read_along_direction() {
    std::ranges::fill(totals_, 0);
    cover = 0;
    for (uint32_t i = 0; i < n; ++i) {
      add_scaled(totals_.data(), raw_pairs[i].weight, targets_of(i), 2 * span);
      cover += raw_pairs[i].weight;
    }
    find_direction();
    for (size_t k = 0; k < span; ++k) squares_[k] = direction_[k] * direction_[k];
    return take_steps([this](size_t i) {
      return Pair{dot(squares_.data(), targets_of(i) + span, span),
                  dot(direction_.data(), targets_of(i), span)};
    });
  }

  // A random direction, multiplied by the covariance of the gradients and scaled to length 1.
  // The node's sums seed it, so the direction differs from tree to tree.
  void find_direction() {
    Random random(std::bit_cast<uint64_t>(totals_[0]), uint64_t{rows[0]} << 32 | n);
    for (size_t k = 0; k < sample.targets.width; ++k) start_[k] = random.uniform() - 0.5;
    std::ranges::fill(direction_, 0);
    const double mean = dot(start_.data(), totals_.data(), span) / cover;
    for (uint32_t i = 0; i < n; ++i) {
      const double along = dot(start_.data(), targets_of(i), span) - mean;
      add_scaled(direction_.data(), raw_pairs[i].weight * along, targets_of(i), span);
    }
    const double length = std::sqrt(dot(direction_.data(), direction_.data(), span));
    for (double& component : direction_) component = length > 0 ? component / length : 0;
  }

  std::vector<double> totals_;  // gradients, then Hessians
  std::vector<double> start_, direction_, squares_;
};

}  // namespace bagwood
