// The losses that boosters and linear models minimise: half the squared error of one score, half
// the Tweedie deviance of its exponential, the log loss of one log-odds, or the log loss of a
// softmax over `width` scores.
#pragma once

#include <span>
#include <vector>

#include "boost/floats.hpp"

namespace bagwood::boosting {

struct Loss {
  static constexpr float kNoClass = -1e30f;  // the score that pads a row's to whole vectors

  size_t width;
  bool classifies;
  float power;  // Tweedie's, from 1 (Poisson) to 2 (gamma). 0 for the other losses.
  size_t span = width == 1 ? 1 : padded(width);  // of a row's scores, and of its gradients

  // Gradients here are negative ones: they point to a lower loss.
  struct Derivatives {
    Float8 gradient, hessian;
  };

  // For eight rows of one score.
  Derivatives derivatives(Float8 scores, Float8 y) const {
    if (power) {
      const auto [observed, expected] = tweedie_terms(scores, y);
      return {observed - expected, expected};  // the mean of the Hessian, as in Fisher scoring
    }
    if (!classifies) return {y - scores, all(1)};
    const Float8 sign = 2 * y - 1, odds = exp_of(lesser(-sign * scores, all(30)));  // against y
    const Float8 right = 1 / (1 + odds), wrong = odds * right;
    return {sign * wrong, wrong * right};
  }
  // The weighted sum of their losses.
  double value(Float8 scores, Float8 y, Float8 weights) const {
    if (power) return total(weights * tweedie(scores, y));
    const Float8 against = (1 - 2 * y) * scores;
    Float4 parts[2], odds[2], w[2];
    store(parts, classifies ? greater(against, Float8{}) : (y - scores) * (y - scores) / 2);
    store(odds, classifies ? exp_of(-absolute(against)) : Float8{});
    store(w, weights);
    Double4 sums{};
    for (size_t half : {0, 1}) {
      const Double4 rest = classifies ? ln(1 + as_doubles(odds[half])) : Double4{};
      sums += as_doubles(w[half]) * (as_doubles(parts[half]) + rest);
    }
    return sum(sums);
  }

  // For one row of several scores. Writes its gradients, and returns its loss.
  [[gnu::always_inline]] double softmax(const float* scores, size_t y, float* gradients) const {
    Float8 tops = load<Float8>(scores), sums{};
    for (size_t k = kLanes; k < span; k += kLanes) tops = greater(tops, load<Float8>(scores + k));
    const float top = highest(tops);
    for (size_t k = 0; k < span; k += kLanes) {
      const Float8 odds = exp_of(load<Float8>(scores + k) - top);
      store(gradients + k, odds);
      sums += odds;
    }
    const float all_odds = total(sums), factor = -1 / all_odds;
    for (size_t k = 0; k < span; k += kLanes)
      store(gradients + k, load<Float8>(gradients + k) * factor);
    gradients[y] += 1;
    return ln(all_odds) + (top - scores[y]);
  }
  // The diagonal of a softmax's Hessian, p (1 - p), follows from its gradients.
  static Float8 hessians(Float8 gradients) {
    return absolute(gradients) * (1 - absolute(gradients));
  }

 private:
  // y and its mean, each times the mean to the power of 1 - p.
  std::pair<Float8, Float8> tweedie_terms(Float8 scores, Float8 y) const {
    scores = lesser(greater(scores, all(-30)), all(30));
    return {y * exp_of((1 - power) * scores), exp_of((2 - power) * scores)};
  }

  // (e^kx - 1) / k, which tends to x as k does to 0.
  static Float8 growth(Float8 x, float k) {
    const Float8 z = k * x, series = x * (1 + z * (1.f / 2 + z * (1.f / 6 + z * (1.f / 24))));
    const Int8 small = below(absolute(z), all(0.1f));
    return only(small, series) + only(~small, (exp_of(lesser(z, all(60))) - 1) / k);
  }

  // It is 0 where the mean is y, so that a relative change in a sum of them means something.
  Float8 tweedie(Float8 scores, Float8 y) const {
    Float4 halves[2];
    store(halves, greater(y, all(1e-30f)));
    for (Float4& half : halves) half = __builtin_convertvector(ln(as_doubles(half)), Float4);
    const Float8 gap = load<Float8>(halves) - greater(scores, all(-30));
    const auto [observed, expected] = tweedie_terms(scores, y);
    return observed * growth(gap, 1 - power) - expected * growth(gap, 2 - power);
  }
};

// Training rows in folds. Bag b learns from all folds but the b-th, which is out of its bag.
struct FoldedRows {
  static constexpr double kLeastWeight = 1e-12;  // of a mean near 1, so that none vanishes

  FoldedRows(Loss loss, std::span<const double> targets, const double* weights, const uint8_t* fold)
      : loss(loss), size(targets.size()), y(padded(size)), weights(size), fold(fold, fold + size) {
    std::ranges::copy(targets, y.begin());
    for (size_t i = 0; i < size; ++i) this->weights[i] = std::max(weights[i], kLeastWeight);
  }

  // The weights of the rows in a bag, or of those out of it, and 0 for the others and the padding.
  std::vector<float> weights_of(size_t bag, bool in_bag) const {
    std::vector<float> chosen(y.size());
    for (size_t i = 0; i < size; ++i) chosen[i] = (fold[i] != bag) == in_bag ? weights[i] : 0;
    return chosen;
  }

  // Returns the weighted loss of eight rows from `first`, given their scores and weights. Writes
  // their weighted gradients, or else their Hessians.
  double evaluate(size_t first, const float* scores, const float* row_weights, bool hessians,
                  float* out) const {
    if (loss.width == 1) {
      const Float8 score = load<Float8>(scores), target = load<Float8>(&y[first]);
      const auto [gradient, hessian] = loss.derivatives(score, target);
      store(out, load<Float8>(row_weights) * (hessians ? hessian : gradient));
      return loss.value(score, target, load<Float8>(row_weights));
    }
    double cost = 0;
    for (size_t r = 0; r < kLanes; ++r, scores += loss.span, out += loss.span) {
      const float w = row_weights[r];
      if (w > 0) cost += w * loss.softmax(scores, y[first + r], out);
      for (size_t k = 0; k < loss.span; k += kLanes) {
        const Float8 gradient = load<Float8>(out + k);
        store(out + k, w * (hessians ? Loss::hessians(gradient) : gradient));
      }
    }
    return cost;
  }

  Loss loss;
  size_t size;
  std::vector<float> y;  // numbers, or classes from 0; padded
  std::vector<float> weights;
  std::vector<uint8_t> fold;
};

}  // namespace bagwood::boosting
