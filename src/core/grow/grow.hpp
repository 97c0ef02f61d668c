// Grows a range of trees on any number of threads. Tree t depends on the seed and t alone.
#pragma once

#include "base/buffer.hpp"
#include "data/bags.hpp"
#include "data/settings.hpp"
#include "data/table.hpp"
#include "data/trees.hpp"

namespace bagwood {

// The arrays of engine/trees.py, for one tree or for many.
struct Grown {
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
    use("nodes", &Grown::nodes);
    use("node_count", &Grown::node_count);
    use("value_count", &Grown::value_count);
    use("depth", &Grown::depth);
    use("values", &Grown::values);
    use("level_order", &Grown::level_order);
    use("leaf_rows", &Grown::leaf_rows);
    use("leaf_weight", &Grown::leaf_weight);
    use("leaf_impurity", &Grown::leaf_impurity);
    use("node_value", &Grown::node_value);
    use("node_impurity", &Grown::node_impurity);
  }
};

struct TreeRange {
  uint64_t seed;
  size_t first, count;                // which trees
  const Bags* bags;                   // null: every row, once
  std::span<const uint32_t> columns;  // equally many for each tree, or empty for all
};

Grown grow(const Table& table, const Targets& targets, const Settings& settings,
           const TreeRange& range, size_t threads, Progress& progress);

}  // namespace bagwood
