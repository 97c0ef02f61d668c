// With several scores, a node is searched along one direction in which its rows' gradients vary
// much. So one tree serves all classes. Many classes are first added into a few, with random signs
// (a count sketch), so that the search costs no more for a thousand classes than for 32.
#pragma once

#include "base/buffer.hpp"
#include "boost/cuts.hpp"
#include "boost/loss.hpp"

namespace bagwood::boosting {

class Directions {
 public:
  Directions(size_t rows, size_t span) : size_(std::min(span, kMostSize)), signs_(span) {
    sketches_.resize(rows * 2 * size_);
  }

  // Takes a tree's rows. `gradients` are by row and score.
  void start(std::span<const Drawn> rows, const float* gradients, Random& random) {
    const size_t span = signs_.size(), size = size_;
    for (float& sign : signs_) sign = random.below(2) ? 1 : -1;
    const float* signs = signs_.data();
    for (const Drawn& drawn : rows) {
      const float* from = gradients + drawn.row * span;
      float* to = of(drawn);
      for (size_t first = 0; first < size; first += kLanes) {
        Float8 gradient{}, hessian{};
        for (size_t k = first; k < span; k += size) {
          gradient += load<Float8>(signs + k) * load<Float8>(from + k);
          hessian += Loss::hessians(load<Float8>(from + k));
        }
        store(to + first, gradient);
        store(to + size + first, hessian);
      }
    }
  }

  // Sets each row's gradient and Hessian to those along a direction for these rows.
  void project(std::span<Drawn> rows, Random& random) const {
    if (size_ == 8) project<1>(rows, random);
    if (size_ == 16) project<2>(rows, random);
    if (size_ == 24) project<3>(rows, random);
    if (size_ == 32) project<4>(rows, random);
  }

 private:
  static constexpr size_t kMostSize = 32, kAhead = 12;
  static constexpr size_t kRows = 128;  // at least so many of a node's rows find its direction

  float* of(const Drawn& drawn) const { return &sketches_[drawn.row * 2 * size_]; }

  template <size_t vectors>
  void project(std::span<Drawn> rows, Random& random) const {
    constexpr size_t size = vectors * kLanes;
    float direction[size] = {}, squares[size];
    find_direction<size>(rows, random, direction);
    for (size_t k = 0; k < size; ++k) squares[k] = direction[k] * direction[k];
    for (size_t i = 0; i < rows.size(); ++i) {
      const float* later = of(rows[std::min(i + kAhead, rows.size() - 1)]);
      for (size_t k = 0; k < 2 * size; k += 16) __builtin_prefetch(later + k);
      Drawn& drawn = rows[i];
      drawn.gradient = drawn.weight * product(direction, of(drawn), size);
      drawn.hessian = drawn.weight * product(squares, of(drawn) + size, size);
    }
  }

  // A random direction, multiplied by the covariance of the gradients and scaled to length 1.
  template <size_t size>
  void find_direction(std::span<const Drawn> rows, Random& random, float* direction) const {
    float start[size], along[2 * kRows], sum = 0, weight = 0;
    for (float& component : start) component = random.uniform() - 0.5;
    const size_t stride = std::max<size_t>(rows.size() / kRows, 1);
    for (size_t i = 0, k = 0; i < rows.size(); i += stride, ++k) {
      along[k] = product(start, of(rows[i]), size);
      sum += rows[i].weight * along[k];
      weight += rows[i].weight;
    }
    for (size_t i = 0, k = 0; i < rows.size(); i += stride, ++k)
      add_times(direction, rows[i].weight * (along[k] - sum / weight), of(rows[i]), size);
    const float scale = 1 / std::sqrt(product(direction, direction, size) + 1e-30f);
    for (size_t k = 0; k < size; k += kLanes) {
      // Tiny components are dropped, for their products would be denormal.
      const Float8 x = load<Float8>(direction + k) * scale;
      store(direction + k, only(below(all(1e-5f), absolute(x)), x));
    }
  }

  size_t size_;
  std::vector<float> signs_;  // by score
  Buffer<float> sketches_;    // by row: its gradients, and then its Hessians
};

}  // namespace bagwood::boosting
