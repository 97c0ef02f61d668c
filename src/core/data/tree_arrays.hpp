// Trees as a grower writes them.
#pragma once

#include "base/buffer.hpp"
#include "data/trees.hpp"

namespace bagwood {

// The arrays of engine/trees.py, for one tree or for many.
struct TreeArrays {
  Buffer<Node> nodes;
  Buffer<uint32_t> node_count, value_count, depth;  // by tree
  Buffer<double> values;
  Buffer<int32_t> level_order;
  Buffer<uint32_t> leaf_rows;
  Buffer<double> leaf_weight, leaf_impurity;
  Buffer<double> node_value, node_impurity;

  // Calls use(name, member) for each array.
  template <class Use>
  static void each(Use use) {
    use("nodes", &TreeArrays::nodes);
    use("node_count", &TreeArrays::node_count);
    use("value_count", &TreeArrays::value_count);
    use("depth", &TreeArrays::depth);
    use("values", &TreeArrays::values);
    use("level_order", &TreeArrays::level_order);
    use("leaf_rows", &TreeArrays::leaf_rows);
    use("leaf_weight", &TreeArrays::leaf_weight);
    use("leaf_impurity", &TreeArrays::leaf_impurity);
    use("node_value", &TreeArrays::node_value);
    use("node_impurity", &TreeArrays::node_impurity);
  }
};

}  // namespace bagwood
