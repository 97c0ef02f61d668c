// One round's gradients: the rows that are drawn by them, what a node is searched by, and the step
// that a leaf takes.
#pragma once

#include "base/bits.hpp"
#include "boost/directions.hpp"

namespace bagwood::boosting {

class Gradients {
 public:
  Gradients(const FoldedRows& data, const Plan& plan)
      : data_(data),
        plan_(plan),
        span_(data.loss.span),
        gradients_(data.y.size() * span_),
        hessians_(data.y.size()),
        errors_(data.y.size()),
        first_(span_),
        second_(span_),
        directions_(span_ > 1 ? data.size : 0, span_) {}

  // A row with a larger weighted gradient is likelier to be drawn, and its weight is divided by its
  // chance, so that sums stay unbiased. `weights` are 0 out of the bag. Returns how many were
  // drawn.
  size_t draw(const float* scores, const float* weights, Random& random, Drawn* drawn) {
    span_ == 1 ? derive_one(scores, weights) : derive_many(scores, weights);
    Float8 errors{};
    Int8 rows{};
    for (size_t i = 0; i < errors_.size(); i += kLanes) {
      errors += load<Float8>(&errors_[i]);
      rows -= below(Float8{}, load<Float8>(weights + i));
    }
    const float wanted = plan_.row_share * total(__builtin_convertvector(rows, Float8));
    const float even = plan_.row_share < 1 ? plan_.row_share * (1 - kGradientShare) : 1;
    const float per_error = wanted * kGradientShare / (total(errors) + 1e-20f);
    const size_t count = draw_by(weights, even, per_error, random.next(), drawn);
    return count ? count : draw_by(weights, 1, 0, 0, drawn);  // if no row was drawn, all are
  }

  // Sets the gradients that a node is searched by, and their sums. The root comes first.
  [[gnu::noinline]] void prepare(Branch& node, Random& random) {
    if (span_ > 1 && node.depth == 0) directions_.start(node.rows, gradients_.data(), random);
    if (span_ > 1) directions_.project(node.rows, random);
    node.sums = sums_of(node.rows);
  }

  // Writes a leaf's Newton step for each score, and sets its weight.
  void step(Branch& leaf, float* steps) {
    Double4 sums{};
    for (const Drawn& drawn : leaf.rows)
      sums += as_doubles((Float4)(load<Int4>(&drawn) & Int4{-1, -1, -1, 0}));
    leaf.weight = sums[2];
    *steps = std::clamp<float>(sums[0] / (sums[1] + plan_.l2), leaf.low, leaf.high);
    if (span_ == 1) return;
    std::ranges::fill(first_, 0);
    std::ranges::fill(second_, plan_.l2);
    float *gradients = first_.data(), *hessians = second_.data();
    for (const Drawn drawn : leaf.rows) {
      const float* from = of(drawn);
      for (size_t k = 0, span = span_; k < span; k += kLanes) {
        const Float8 g = load<Float8>(from + k);
        store(gradients + k, load<Float8>(gradients + k) + drawn.weight * g);
        store(hessians + k, load<Float8>(hessians + k) + drawn.weight * Loss::hessians(g));
      }
    }
    for (size_t k = 0; k < span_; ++k) steps[k] = first_[k] / second_[k];
  }

 private:
  static constexpr float kGradientShare = 0.7f;  // the share of the draws that go by gradient

  const float* of(const Drawn& drawn) const { return &gradients_[drawn.row * span_]; }

  void derive_one(const float* scores, const float* weights) {
    const Loss loss = data_.loss;
    const float* y = data_.y.data();
    float *gradients = gradients_.data(), *hessians = hessians_.data(), *errors = errors_.data();
    for (size_t i = 0, size = errors_.size(); i < size; i += kLanes) {
      const auto [gradient, hessian] =
          loss.derivatives(load<Float8>(scores + i), load<Float8>(y + i));
      store(gradients + i, gradient);
      store(hessians + i, hessian);
      store(errors + i, absolute(gradient) * load<Float8>(weights + i));
    }
  }

  void derive_many(const float* scores, const float* weights) {
    const Loss loss = data_.loss;
    for (size_t i = 0; i < data_.size; ++i) {
      errors_[i] = 0;
      if (weights[i] == 0) continue;
      const size_t y = data_.y[i];
      loss.softmax(scores + i * span_, y, &gradients_[i * span_]);
      errors_[i] = std::abs(gradients_[i * span_ + y]) * weights[i];
    }
  }

  // With several scores, prepare() overwrites the gradients and Hessians that this writes.
  size_t draw_by(const float* weights, float even, float per_error, uint32_t salt, Drawn* drawn) {
    Drawn* out = drawn;
    const float *gradients = gradients_.data(), *hessians = hessians_.data();
    Bits8 keys = (Bits8{0, 1, 2, 3, 4, 5, 6, 7} * 0x9e3779b1) + salt;
    for (size_t first = 0, size = errors_.size(); first < size; first += kWord) {
      float scaled[kWord];
      uint64_t bits = 0;
      for (size_t k = 0; k < std::min(kWord, size - first); k += kLanes) {
        const Float8 w = load<Float8>(weights + first + k);
        const Float8 chance = lesser(even + per_error * load<Float8>(&errors_[first + k]), all(1));
        store(scaled + k, w / chance);
        bits |= uint64_t{lanes_of(below(uniforms(keys), chance) & below(Float8{}, w))} << k;
        keys += uint32_t(kLanes * 0x9e3779b1);
      }
      each_bit(bits, first, [&](uint32_t row) {
        const float w = scaled[row - first];
        *out++ = {w * gradients[row], w * hessians[row], w, row};
      });
    }
    return out - drawn;
  }

  const FoldedRows& data_;
  const Plan plan_;
  const size_t span_;
  std::vector<float> gradients_;          // by row and score
  std::vector<float> hessians_, errors_;  // by row
  std::vector<float> first_, second_;     // by score
  Directions directions_;
};

}  // namespace bagwood::boosting
