// A ridge or logistic model in each bag, by L-BFGS (Nocedal, 1980). It is here, and not left to
// SciPy, because BLAS adds in an order that depends on the processor and the number of threads.
#pragma once

#include <deque>

#include "base/threads.hpp"
#include "objective/loss.hpp"

namespace bagwood {

// Each row has `slots` values. The first `dense` belong to terms 0, 1, 2 and so on, and the others
// to the terms that the row names. Term 0 is the intercept, which has no penalty.
struct Design {
  const double* values;   // by row and slot
  const uint32_t* terms;  // by row and slot after the dense ones
  size_t slots, dense, n_terms;
};

class LinearFit {
 public:
  using Vector = std::vector<double>;  // by score and term

  LinearFit(const Design& design, const FoldedRows& data, size_t bag, double l2)
      : design_(design), data_(data), bag_(bag), l2_(l2), size_(design.n_terms * data.loss.width) {}

  // Improves the coefficients in place. Returns the weighted loss of the rows out of the bag.
  double run(double* coefficients, Progress& progress) {
    Vector x(coefficients, coefficients + size_), gradient, next, next_gradient;
    const Vector scales = inverse_hessian_diagonal(x);
    double cost = evaluate(x, gradient, true);
    std::deque<Move> moves;
    for (size_t step = 0; step < kMostSteps; ++step) {
      const Vector ascent = times_inverse_hessian(gradient, moves, scales);
      const double slope = dot(ascent.data(), gradient.data(), size_);
      if (!(slope > kTolerance * cost)) break;
      double next_cost;
      for (double length = 1;; length /= 4) {  // a backtracking line search
        progress.check();
        next = x;
        add_scaled(next.data(), -length, ascent.data(), size_);
        next_cost = evaluate(next, next_gradient, true);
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
    return evaluate(x, gradient, false);
  }

 private:
  static constexpr size_t kMemory = 10, kMostSteps = 30;
  static constexpr double kTolerance = 1e-4;  // of the cost: a step that promises less is not taken

  struct Move {
    Vector step, change;  // of the coefficients, and of the gradient
    double product;       // the dot product of the two
  };

  // Calls use(weight, values, terms, derivatives) for the rows in the bag, or for those out of it,
  // and returns their weighted loss.
  template <class Use>
  double each_row(const Vector& x, bool in_bag, Use use) const {
    const auto [all_values, all_terms, slots, dense, n_terms] = design_;
    const Loss loss = data_.loss;
    Vector scores(loss.width), derivatives(2 * loss.span);
    double total = 0;
    for (size_t i = 0; i < data_.y.size(); ++i) {
      if ((data_.fold[i] != bag_) != in_bag) continue;
      const double* values = all_values + i * slots;
      const uint32_t* terms = all_terms + i * (slots - dense);
      for (size_t k = 0; k < loss.width; ++k) {
        const double* coefficients = &x[k * n_terms];
        double score = dot(values, coefficients, dense);
        for (size_t s = dense; s < slots; ++s) score += values[s] * coefficients[terms[s - dense]];
        scores[k] = score;
      }
      total += data_.weights[i] * loss(scores.data(), data_.y[i], derivatives.data());
      use(data_.weights[i], values, terms, derivatives.data());
    }
    return total;
  }

  // Returns the loss and writes its gradient. Rows in the bag also pay the penalty.
  double evaluate(const Vector& x, Vector& gradient, bool in_bag) const {
    const size_t slots = design_.slots, dense = design_.dense, n_terms = design_.n_terms;
    gradient.assign(size_, 0);
    double cost = each_row(x, in_bag, [&](double w, auto* values, auto* terms, auto* derivatives) {
      for (size_t k = 0; k < data_.loss.width; ++k) {
        double* of_score = &gradient[k * n_terms];
        const double g = -w * derivatives[k];
        add_scaled(of_score, g, values, dense);
        for (size_t s = dense; s < slots; ++s) of_score[terms[s - dense]] += g * values[s];
      }
    });
    for (size_t c = 1; in_bag && c < size_; c += n_terms) {
      cost += l2_ / 2 * dot(&x[c], &x[c], n_terms - 1);
      add_scaled(&gradient[c], l2_, &x[c], n_terms - 1);
    }
    return cost;
  }

  // Scaling by this evens out common and rare categories.
  Vector inverse_hessian_diagonal(const Vector& x) const {
    const size_t slots = design_.slots, dense = design_.dense;
    Vector sums(size_, l2_);
    each_row(x, true, [&](double w, auto* values, auto* terms, auto* derivatives) {
      for (size_t k = 0; k < data_.loss.width; ++k) {
        double* of_score = &sums[k * design_.n_terms];
        const double h = w * derivatives[data_.loss.span + k];
        for (size_t s = 0; s < slots; ++s)
          of_score[s < dense ? s : terms[s - dense]] += h * values[s] * values[s];
      }
    });
    for (double& sum : sums) sum = 1 / sum;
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
  const size_t bag_;
  const double l2_;
  const size_t size_;
};

}  // namespace bagwood
