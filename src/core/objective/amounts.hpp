// A node's rows as vectors, for any gain that follows from what each side's rows add up to.
//
//   amounts  the numbers that one row adds to its side. Its weight follows them, and then a 1.
//   worth    what one side adds to a cut's gain, given its weight and its summed amounts
//
// split/amount_search.hpp scores four cuts at a time from these.
#pragma once

#include <array>
#include <limits>
#include <vector>

#include "base/buffer.hpp"
#include "base/simd.hpp"

namespace bagwood {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// What an amount is, before it is multiplied by the row's weight.
enum class Form {
  none,
  squares,   // an output's residual
  poisson,   // an output
  entropy,   // 1 if the row is in a class, and otherwise 0
  absolute,  // the distance of an output from a value that could be its median
};

// Most weights are small whole numbers, for which x ln x is looked up.
inline const auto kWholeXLogX = [] {
  std::array<double, 2048> table;
  for (size_t x = 0; x < table.size(); ++x) table[x] = x * ln(static_cast<double>(x));
  return table;
}();

// Half the Poisson deviance of a ratio from 1. Written so, it keeps its digits near 1.
template <class Real>
Real deviance(Real ratio) {
  return ratio * ln(ratio) - (ratio - 1);
}

// Makes room for so many vectors, and keeps any more that there are.
[[gnu::noinline]] inline void enlarge(std::vector<Double4>& room, size_t size) {
  room.resize(size);
}
inline Double4* grown(std::vector<Double4>& room, size_t size) {
  if (room.size() < size) [[unlikely]]
    enlarge(room, size);
  return room.data();
}

class Amounts {
 public:
  void shape(Form new_form, size_t new_count, size_t n) {
    form = new_form;
    count = new_count;
    vectors = (count + 5) / 4;
    grown(rows_, n * vectors);
    grown(totals, vectors);
    grown(means, vectors);
  }
  Double4* row(size_t position) { return rows_.data() + position * vectors; }
  const Double4* row(size_t position) const { return rows_.data() + position * vectors; }
  double total(size_t k) const { return totals[k / 4][k % 4]; }
  double mean(size_t k) const { return means[k / 4][k % 4]; }

  // Of one side, or of four. sum(k) is the side's k-th amount, and `size` is `count`.
  template <class Real, class Sum>
  [[gnu::always_inline]] Real worth(size_t size, Real weight, Sum sum) const {
    Real result{};
    if (form == Form::squares) {
      for (size_t k = 0; k < size; ++k) result += sum(k) * (sum(k) / weight);
    } else if (form == Form::absolute) {
      for (size_t first = 0; first < size; first += group) {
        Real least = sum(first);
        for (size_t k = first + 1; k < first + group; ++k) least = lesser(least, sum(k));
        result -= least;
      }
    } else {
      const Real per_weight = 1 / weight;
      for (const auto& [k, mean, per_mean, per_rest] : varying) {
        const Real amount = sum(size == 1 ? 0 : k);
        result += mean * deviance(amount * (per_weight * per_mean));
        if (form == Form::poisson) result -= infinite_at_zero(amount);  // no mean may be 0
        if (two_classes)
          result +=
              (1 - mean) * deviance((weight - lesser(amount, weight)) * (per_weight * per_rest));
      }
      result *= weight;
    }
    return result;
  }

  Form form = Form::none;
  size_t count = 0, vectors = 0;  // in a row: of amounts, and of vectors in all
  std::vector<Double4> totals;    // the sum of all rows
  std::vector<Double4> means;     // of the outputs, unscaled
  size_t group = 0;               // Form::absolute: how many amounts each output has

  bool two_classes = false;  // Form::entropy: the rows that lack a class are all of one other

  // Poisson and entropy: the amounts that can change a side's worth, with their scaled means.
  struct Varying {
    size_t k;
    double mean, per_mean, per_rest;  // the rest is 1 - mean
  };
  Buffer<Varying> varying;

 private:
  static double lesser(double a, double b) { return std::min(a, b); }
  static Double4 lesser(Double4 a, Double4 b) { return min(a, b); }
  static double infinite_at_zero(double x) { return x > 0 ? 0 : kInfinity; }
  static Double4 infinite_at_zero(Double4 x) {
    return keep(at_least(Double4{}, x), splat(kInfinity));
  }

  std::vector<Double4> rows_;
};

}  // namespace bagwood
