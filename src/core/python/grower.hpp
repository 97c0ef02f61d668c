// What the bindings that grow trees share.
#pragma once

#include "grow/grow.hpp"
#include "python/tree_dict.hpp"

namespace bagwood {

// Looks up the criterion's traits, and checks that the settings suit it and the table.
inline void complete(Settings& settings, const Table& table) {
  settings.traits = kObjectiveTraits.at(size_t(settings.criterion));
  require(settings.parameters.size() == settings.traits.n_parameters,
          "the criterion takes another number of parameters");
  require(settings.monotonic.empty() || settings.monotonic.size() == table.matrix.columns,
          "X and the constraints differ in their columns");
  require(settings.random_cuts == table.for_random_cuts, "the table is for other cuts");
  require(settings.max_features > 0 && settings.min_leaf_rows > 0, "a setting is zero");
}

}  // namespace bagwood
