// Hands newly grown trees to Python.
#pragma once

#include "data/tree_arrays.hpp"
#include "python/binding.hpp"

namespace bagwood {

inline nb::dict to_dict(TreeArrays trees) {
  nb::dict arrays;
  TreeArrays::each([&](const char* name, auto array) { arrays[name] = to_numpy(trees.*array); });
  return arrays;
}

}  // namespace bagwood
