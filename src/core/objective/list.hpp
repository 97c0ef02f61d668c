// The objectives. A new one is a file in this folder and an entry below. It derives from NodeStats,
// is built from a Sample, and has:
//
//   kTraits            its name in Python, and the shortcuts that hold for it (data/settings.hpp)
//   prepare()          once a node: sets weight, cost, pure, and `sums` to get the fast methods
//   write_leaf(value)  writes the node's value: Targets::width numbers
//   Side(node, room)   an empty side of a cut, which may keep its sums in `room`. It has `weight`,
//                      add(position), cost(), gain(the other side's cost), and value(), which
//                      monotonic constraints compare.
//
// If its gain is no difference of costs, it has each_cut() in place of a Side, as in logrank.hpp.
// If its gain follows from sums of a few numbers a row, prepare() can fill `amounts` (amounts.hpp).
//
// The variant is visited once a node or column. Loops over rows are templates on the Side.
#pragma once

#include <variant>

#include "objective/absolute_error.hpp"
#include "objective/causal.hpp"
#include "objective/entropy.hpp"
#include "objective/gini.hpp"
#include "objective/logrank.hpp"
#include "objective/newton.hpp"
#include "objective/poisson.hpp"
#include "objective/squared_error.hpp"

namespace bagwood {

using Objective =
    std::variant<Gini, Entropy, SquaredError, AbsoluteError, Poisson, Newton, LogRank, Causal>;

// By Criterion.
inline constexpr auto kObjectiveTraits = []<class... Each>(std::variant<Each...>*) {
  return std::array{Each::kTraits...};
}(static_cast<Objective*>(nullptr));

template <size_t k = 0>
Objective make_objective(const Sample& sample) {
  if (sample.settings.criterion == Criterion{k}) return Objective(std::in_place_index<k>, sample);
  if constexpr (k + 1 < kObjectiveTraits.size()) return make_objective<k + 1>(sample);
  throw std::invalid_argument("unknown criterion");
}

// Calls use.operator()<Side>(), with the side for sums that the fast methods understand.
template <class Use>
auto with_fast_side(Sums sums, Use use) {
  switch (sums) {
    case Sums::residuals:
      return use.template operator()<ResidualSide>();
    case Sums::gini:
      return use.template operator()<Gini::Side>();
    case Sums::entropy:
      return use.template operator()<Entropy::Side>();
    case Sums::general:
      break;
  }
  throw std::logic_error("these sums can only be scanned");
}

}  // namespace bagwood
