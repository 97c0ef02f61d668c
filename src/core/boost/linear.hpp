// A ridge or logistic model in each bag, by L-BFGS (Nocedal, 1980). It is here, and not left to
// SciPy, because BLAS adds in an order that depends on the processor and the number of threads.
#pragma once

#include <deque>

#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "boost/loss.hpp"

namespace bagwood::boosting {

// Each row has `slots` values. The first `dense` belong to terms 0, 1, 2 and so on, and the others
// to the terms that the row names. Term 0 is the intercept, which has no penalty.
struct Design {
  // The arrays are by row and slot, and are copied into tiles of eight rows.
  Design(const float* row_values, const uint32_t* row_terms, size_t rows, size_t slots,
         size_t dense, size_t n_terms)
      : slots(slots),
        dense(dense),
        n_terms(n_terms),
        values(tiled(row_values, rows, slots)),
        terms(tiled(row_terms, rows, slots - dense)) {}

  size_t slots, dense, n_terms;
  std::vector<float> values;    // by tile, slot and row
  std::vector<uint32_t> terms;  // the same, for the slots after the dense ones

 private:
  template <class T>
  static std::vector<T> tiled(const T* from, size_t rows, size_t columns) {
    std::vector<T> tiles(padded(rows) * columns);
    for (size_t i = 0; i < rows; ++i)
      for (size_t s = 0; s < columns; ++s)
        tiles[(i / kLanes * columns + s) * kLanes + i % kLanes] = *from++;
    return tiles;
  }
};

// Eight rows of a design. With one score they fill a vector, and with several a row's scores do.
struct Tile {
  const float* values;
  const uint32_t* terms;
  size_t dense, named, span;

  // `coefficients` are by term and score, and `scores` by row and score.
  void multiply(const float* coefficients, float* scores) const {
    if (span == 1) {
      Float8 sums[2] = {};
      for (size_t s = 0; s + 1 < dense; s += 2)
        for (size_t k : {0, 1}) sums[k] += coefficients[s + k] * column(s + k);
      if (dense % 2) sums[0] += coefficients[dense - 1] * column(dense - 1);
      store(scores, sums[0] + sums[1]);
    }
    for (size_t k = 0; span > 1 && k < span; k += kLanes) {
      Float8 sums[kLanes] = {};
      for (size_t s = 0; s < dense; ++s)
        for (size_t r = 0; r < kLanes; ++r)
          sums[r] += values[s * kLanes + r] * load<Float8>(coefficients + s * span + k);
      for (size_t r = 0; r < kLanes; ++r) store(scores + r * span + k, sums[r]);
    }
    each_named([&](size_t r, float value, size_t term) {
      if (span == 1) return void(scores[r] += value * coefficients[term]);
      add_times(scores + r * span, value, coefficients + term * span, span);
    });
  }

  // Adds each value times its row's `factors` to its term's sums. With one score, a term has a sum
  // for each of the eight rows.
  void multiply_back(const float* factors, float* sums) const {
    if (span == 1) {
      const Float8 of_rows = load<Float8>(factors);
      for (size_t s = 0; s < dense; ++s)
        store(sums + s * kLanes, load<Float8>(sums + s * kLanes) + of_rows * column(s));
    }
    for (size_t k = 0; span > 1 && k < span; k += kLanes) {
      Float8 of_rows[kLanes];
      for (size_t r = 0; r < kLanes; ++r) of_rows[r] = load<Float8>(factors + r * span + k);
      for (size_t s = 0; s < dense; ++s) {
        Float8 sum = load<Float8>(sums + s * span + k);
        for (size_t r = 0; r < kLanes; ++r) sum += values[s * kLanes + r] * of_rows[r];
        store(sums + s * span + k, sum);
      }
    }
    each_named([&](size_t r, float value, size_t term) {
      if (span == 1) return void(sums[term * kLanes + r] += value * factors[r]);
      add_times(sums + term * span, value, factors + r * span, span);
    });
  }

 private:
  Float8 column(size_t slot) const { return load<Float8>(values + slot * kLanes); }

  template <class Use>
  void each_named(Use use) const {
    for (size_t e = 0; e < named * kLanes; e += kLanes)
      for (size_t r = 0; r < kLanes; ++r) use(r, values[dense * kLanes + e + r], terms[e + r]);
  }
};

class LinearFit {
 public:
  using Vector = std::vector<double>;  // by term and score

  // `signs` are those that the first coefficients must have, or 0 for any.
  LinearFit(const Design& design, const FoldedRows& data, size_t bag, double l2,
            std::span<const int8_t> signs)
      : design_(design),
        data_(data),
        in_bag_(data.weights_of(bag, true)),
        out_of_bag_(data.weights_of(bag, false)),
        l2_(l2),
        signs_(signs),
        size_(design.n_terms * data.loss.width) {}

  // Improves the coefficients in place. Returns the weighted loss of the rows out of the bag.
  double run(double* coefficients, Progress& progress) {
    Vector x(coefficients, coefficients + size_), gradient, next, next_gradient;
    const Vector scales = inverse_hessian_diagonal(x);
    double cost = evaluate(x, gradient);
    std::deque<Move> moves;
    for (size_t step = 0; step < kMostSteps; ++step) {
      Vector ascent = times_inverse_hessian(gradient, moves, scales);
      for (size_t c = 0; c < signs_.size(); ++c)
        if (signs_[c] && x[c] == 0 && (gradient[c] == 0 || signs_[c] * ascent[c] > 0))
          ascent[c] = 0;
      const double slope = dot(ascent.data(), gradient.data(), size_);
      if (!(slope > kTolerance * cost)) break;
      double next_cost;
      for (double length = 1;; length /= 4) {  // a backtracking line search
        progress.check();
        next = x;
        add_scaled(next.data(), -length, ascent.data(), size_);
        for (size_t c = 0; c < signs_.size(); ++c)
          if (signs_[c] * next[c] < 0) next[c] = 0;
        next_cost = evaluate(next, next_gradient);
        if (next_cost <= cost - 1e-4 * length * slope || length < 1e-9) break;
      }
      if (!(next_cost < cost)) break;
      Move move{next, next_gradient, 0};
      add_scaled(move.step.data(), -1, x.data(), size_);
      add_scaled(move.change.data(), -1, gradient.data(), size_);
      move.product = dot(move.step.data(), move.change.data(), size_);
      if (move.product > 0) moves.push_back(std::move(move));
      if (moves.size() > kMemory) moves.pop_front();
      x.swap(next);
      gradient.swap(next_gradient);
      cost = next_cost;
    }
    std::ranges::copy(x, coefficients);
    return pass(x, out_of_bag_, false, gradient);
  }

 private:
  static constexpr size_t kMemory = 10, kMostSteps = 30;
  static constexpr double kTolerance = 1e-4;  // of the cost: a step that promises less is not taken

  struct Move {
    Vector step, change;  // of the coefficients, and of the gradient
    double product;       // the dot product of the two
  };

  // Returns the rows' weighted loss, and writes its negative gradient or its Hessian's diagonal.
  double pass(const Vector& x, const std::vector<float>& weights, bool diagonal,
              Vector& out) const {
    const size_t width = data_.loss.width, span = data_.loss.span;
    const size_t slots = design_.slots, named = slots - design_.dense, n_terms = design_.n_terms;
    std::vector<float> coefficients(n_terms * span), sums(n_terms * padded(span));
    std::fill_n(coefficients.begin(), span, Loss::kNoClass);
    for (size_t t = 0; t < n_terms; ++t) std::copy_n(&x[t * width], width, &coefficients[t * span]);

    std::vector<float> scores(kLanes * span), factors(kLanes * span), squares;
    double cost = 0;
    for (size_t i = 0; i < weights.size(); i += kLanes) {
      Tile tile{&design_.values[i * slots], design_.terms.data() + i * named, design_.dense, named,
                span};
      tile.multiply(coefficients.data(), scores.data());
      cost += data_.evaluate(i, scores.data(), &weights[i], diagonal, factors.data());
      if (diagonal) {
        squares.assign(tile.values, tile.values + slots * kLanes);
        for (float& value : squares) value *= value;
        tile.values = squares.data();
      }
      tile.multiply_back(factors.data(), sums.data());
    }
    out.resize(size_);
    for (size_t t = 0; t < n_terms; ++t) {
      if (width == 1) out[t] = total(load<Float8>(&sums[t * kLanes]));
      if (width > 1) std::copy_n(&sums[t * span], width, &out[t * width]);
    }
    return cost;
  }

  // Returns the loss of the rows in the bag with the penalty, and writes its gradient.
  double evaluate(const Vector& x, Vector& gradient) const {
    const size_t width = data_.loss.width;
    const double cost = pass(x, in_bag_, false, gradient);
    for (size_t c = 0; c < size_; ++c) gradient[c] = (c < width ? 0 : l2_ * x[c]) - gradient[c];
    for (size_t c = 0; c < signs_.size(); ++c)
      if (x[c] == 0 && signs_[c] * gradient[c] > 0) gradient[c] = 0;  // its sign holds it at 0
    return cost + l2_ / 2 * dot(x.data() + width, x.data() + width, size_ - width);
  }

  // Scaling by this evens out common and rare categories.
  Vector inverse_hessian_diagonal(const Vector& x) const {
    Vector sums;
    pass(x, in_bag_, true, sums);
    for (double& sum : sums) sum = 1 / (sum + l2_);
    return sums;
  }

  // The two-loop recursion: v times the inverse Hessian that the moves suggest.
  Vector times_inverse_hessian(Vector v, const std::deque<Move>& moves,
                               const Vector& scales) const {
    double alphas[kMemory], factor = 1;
    for (size_t m = moves.size(); m-- > 0;) {
      alphas[m] = dot(moves[m].step.data(), v.data(), size_) / moves[m].product;
      add_scaled(v.data(), -alphas[m], moves[m].change.data(), size_);
    }
    if (!moves.empty()) {
      double size = 0;
      for (size_t c = 0; c < size_; ++c)
        size += scales[c] * moves.back().change[c] * moves.back().change[c];
      factor = moves.back().product / size;
    }
    for (size_t c = 0; c < size_; ++c) v[c] *= factor * scales[c];
    for (size_t m = 0; m < moves.size(); ++m) {
      const double beta = dot(moves[m].change.data(), v.data(), size_) / moves[m].product;
      add_scaled(v.data(), alphas[m] - beta, moves[m].step.data(), size_);
    }
    return v;
  }

  const Design& design_;
  const FoldedRows& data_;
  const std::vector<float> in_bag_, out_of_bag_;  // weights
  const double l2_;
  const std::span<const int8_t> signs_;
  const size_t size_;
};

}  // namespace bagwood::boosting
