// One Newton step on a loss, with an L2 penalty λ on the leaves (parameter 0).
//
// A row's targets are its descents (minus the loss's gradient), one for each score, and then its
// curvatures. A leaf holds G / (H + λ) for each score, where G and H are their weighted sums.
// A cut gains G² / (H + λ) on both sides less that of the node. That is squared error with weights
// h and targets g / h, and with one more row of weight λ and target 0 on each side.
//
// With several scores, a node is searched along one direction in which its rows' descents vary
// much. So one tree serves all classes, and its search costs no more than for one.
#pragma once

#include "base/vectors.hpp"
#include "objective/residuals.hpp"

namespace bagwood {

struct Newton : NodeStats {
  static constexpr Traits kTraits{.name = "newton", .n_parameters = 1};
  using Side = ResidualSide;

  // The room that a row's descents take, and its curvatures: several are padded to whole vectors.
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
      throw std::invalid_argument("Newton steps need descents, curvatures and a penalty");
  }

  void prepare() {
    span == 1 ? read_one() : read_along_direction();
    double total = 0, top = 0;
    weight = cost = highest = lowest = 0;
    for (uint32_t i = 0; i < n; ++i) {
      Pair& pair = own_pairs[i];  // (curvature, descent), which becomes (weight, step)
      const double w = raw_pairs[i].weight;
      const double h = std::max({pair.weight, std::abs(pair.target) / kLongestStep, kFlattest});
      total += w * pair.target;
      pair = {w * h, pair.target / h};
      weight += pair.weight, top = std::max(top, std::abs(pair.target));
    }
    sums = Sums::residuals;
    if ((pure = top < 1e-100)) return;

    range = top, cost_unit = top * top, offset = total / (weight + 2 * l2);
    const double inverse = 1 / range;
    for (Pair& pair : std::span(own_pairs, n)) {
      const double residual = (pair.target - offset) * inverse;
      pair.target = pair.weight * residual;
      cost += pair.target * residual;
      highest = std::max(highest, residual), lowest = std::min(lowest, residual);
    }
    prior = {l2, l2 * -offset * inverse};
    cost += 2 * l2 * offset * offset / cost_unit;
    split_penalty = total * total / (weight + l2) - total * offset;
  }

  void write_leaf(double* value) const {
    for (size_t k = 0; k < sample.targets.width; ++k)
      value[k] = totals_[k] / std::max(totals_[span + k] + l2, kFlattest);
  }

  const double l2;
  const size_t span;

 private:
  // In the search, a row's curvature is raised so that its own step is no longer than this.
  // One confidently wrong row would otherwise set the scale of all residuals.
  static constexpr double kLongestStep = 100, kFlattest = 1e-12;

  const double* targets_of(size_t i) const { return sample.targets.values + rows[i] * 2 * span; }

  void read_one() {
    double descent = 0, curvature = 0, total = 0;
    for (uint32_t i = 0; i < n; ++i) {
      const double w = raw_pairs[i].weight, g = raw_pairs[i].target, h = targets_of(i)[1];
      own_pairs[i] = {h, g};
      descent += w * g, curvature += w * h, total += w;
    }
    totals_[0] = descent, totals_[1] = curvature, cover = total;
  }

  void read_along_direction() {
    std::ranges::fill(totals_, 0);
    cover = 0;
    for (uint32_t i = 0; i < n; ++i) {
      add_scaled(totals_.data(), raw_pairs[i].weight, targets_of(i), 2 * span);
      cover += raw_pairs[i].weight;
    }
    find_direction();
    for (size_t k = 0; k < span; ++k) squares_[k] = direction_[k] * direction_[k];
    for (uint32_t i = 0; i < n; ++i)
      own_pairs[i] = {dot(squares_.data(), targets_of(i) + span, span),
                      dot(direction_.data(), targets_of(i), span)};
  }

  // A random direction, multiplied by the covariance of the descents and scaled to length 1.
  // The node's own sums name the stream, so the direction differs from tree to tree.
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

  std::vector<double> totals_;  // descents, then curvatures
  std::vector<double> start_, direction_, squares_;
};

}  // namespace bagwood
