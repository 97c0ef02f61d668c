// The nodes of a growing tree, and how splits and their thresholds are written into them.
#pragma once

#include "data/rank_cache.hpp"
#include "split/partition.hpp"

namespace bagwood {

// A node while its tree is growing.
struct GrowingNode {
  double weight;
  double threshold;  // or a leaf's own value, as in Node
  double impurity;
  uint32_t rows;
  uint32_t left;      // how far on in the store its left child is; 0 in a leaf
  int32_t value_row;  // in the store's values, or -1
  uint32_t column : 30;
  Missing missing : 2;
};

// Holds one subtree after another, and keeps its memory for the next tree.
struct NodeStore {
  Buffer<GrowingNode> nodes;
  Buffer<double> values;

  void clear() {
    nodes.clear();
    values.clear();
  }
};

struct Subtree {
  NodeStore* store;
  uint32_t root, end;  // among the store's nodes
  uint32_t depth;      // from the root of the tree

  std::span<GrowingNode> nodes() const { return {&store->nodes[root], end - root}; }
};

// A node that is yet to be searched. Its rows are a range of the sample's.
struct OpenNode {
  uint32_t node, begin, end, depth;
  uint32_t n_constant;  // columns known to be constant in it
  Bounds bounds;
  bool cached = false;  // its rows are numbered as in the rank cache
};

// Always above `low` and at most `high`, even for neighbouring or huge numbers. A missing value
// on one side means that the split is on being missing.
inline double midpoint(double low, double high) {
  if (std::isnan(high)) return kInfinity;
  if (std::isnan(low)) return -kInfinity;
  const double middle = low / 2 + high / 2;
  return low < middle && middle <= high ? middle : high;
}

class NodeWriter {
 public:
  NodeWriter(const Sample& sample, const RankCache& rank_cache)
      : sample_(sample), rank_cache_(rank_cache) {}

  // Returns the root of a new subtree, which is yet to be written.
  uint32_t begin(NodeStore& store, uint32_t depth) {
    store_ = &store;
    root_ = store.nodes.size();
    depth_ = depth;
    store.nodes.extend(1);
    return root_;
  }
  Subtree end() {
    read_thresholds();
    return {store_, root_, uint32_t(store_->nodes.size()), depth_};
  }

  const GrowingNode& node(uint32_t index) const { return store_->nodes[index]; }

  // Writes a leaf of this weight, whose value is this target.
  GrowingNode& start(uint32_t index, Pair pair, uint32_t rows) {
    return store_->nodes[index] =
               GrowingNode{pair.weight, pair.target, 0, rows, 0, -1, 0, Missing::absent};
  }

  // For a value that the node itself cannot hold.
  double* room_for_value(GrowingNode& node) {
    const size_t width = sample_.targets.width;
    node.value_row = store_->values.size() / width;
    return store_->values.extend(width);
  }

  // Makes a node a split, and returns its left child, which is yet to be written. `columns` are
  // those of the node's Rows.
  [[gnu::always_inline]] uint32_t split(uint32_t index, uint32_t depth, const Column* columns,
                                        const Candidate& candidate, const Partition& partition) {
    const uint32_t child = store_->nodes.size(), j = candidate.column;
    store_->nodes.extend(2);
    depth_ = std::max(depth_, depth + 1);
    GrowingNode& node = store_->nodes[index];
    node.left = child - index;
    node.column = j;
    node.missing = candidate.missing;
    // A best cut lies midway between the values on either side. The table keeps a narrow column's.
    if (sample_.settings.random_cuts) {
      node.threshold = candidate.threshold;
    } else if (const Buffer<double>& values = sample_.table.values[j]; values.size()) {
      node.threshold = midpoint(values[columns[j].rank(partition.below)],
                                values[columns[j].rank(partition.above)]);
    } else {
      const auto in_table = [&](uint32_t row) {
        return columns == sample_.columns.data() ? row : rank_cache_.table_row(row);
      };
      pending_[n_pending_++] = {index, j, in_table(partition.below), in_table(partition.above)};
      if (n_pending_ == kMostPending) read_thresholds();
    }
    return child;
  }

 private:
  static constexpr size_t kMostPending = 256;

  // A split that lacks its threshold, and rows of the table on either side of its cut.
  struct PendingThreshold {
    uint32_t node, column, below, above;
  };

  // These reads of the caller's array miss the cache. Made together, they wait together.
  [[gnu::noinline]] void read_thresholds() {
    const Matrix matrix = sample_.table.matrix;
    const std::span pending(pending_, std::exchange(n_pending_, 0));
    double below[kMostPending], above[kMostPending];
    for (size_t k = 0; k < pending.size(); ++k) {
      below[k] = matrix.at(pending[k].below, pending[k].column);
      above[k] = matrix.at(pending[k].above, pending[k].column);
    }
    for (size_t k = 0; k < pending.size(); ++k)
      store_->nodes[pending[k].node].threshold = midpoint(below[k], above[k]);
  }

  const Sample& sample_;
  const RankCache& rank_cache_;
  NodeStore* store_ = nullptr;
  uint32_t root_ = 0, depth_ = 0;
  PendingThreshold pending_[kMostPending];
  size_t n_pending_ = 0;
};

}  // namespace bagwood
