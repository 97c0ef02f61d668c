// Fitted trees as flat arrays. engine/trees.py owns them, and describes each one.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace bagwood {

// Siblings are adjacent and a leaf is its own child, so a step down a tree needs no branch.
struct Node {
  enum : uint32_t { kSplit = 1, kMissingRight = 2, kUnseenRight = 4, kFlagBits = 3 };

  // In a split, x < threshold goes left. In a leaf this is the value of a one-output regression,
  // or the one class of a pure leaf, or else -1 - (its row among the tree's values).
  double threshold;
  uint32_t left;  // how far ahead the left child is; 0 in a leaf
  uint32_t test;  // the column, above the flags; 0 in a leaf

  bool is_leaf() const { return left == 0; }
  uint32_t column() const { return test >> kFlagBits; }
};

// A row, as trees read it, has NaN for a missing value, this for a level that the tree never saw,
// and for any other level its place in the tree's order.
inline constexpr double kUnseen = std::numeric_limits<double>::infinity();

// The child that a value goes to. `gaps` says whether it may be missing or an unseen level.
template <bool gaps>
const Node* child(const Node* node, double x) {
  if constexpr (!gaps) return node + (node->left + ((x >= node->threshold) & node->test));
  // Which flag decides: none (0), kSplit (1), kMissingRight (2) or kUnseenRight (3).
  const uint32_t flag = (x >= node->threshold) + 2 * !(x < kUnseen);
  return node + (node->left + (node->test << 1 >> flag & 1));
}

// The same for a node that is known to be a split.
template <bool gaps>
bool goes_right(const Node& split, double x) {
  if constexpr (!gaps) return x >= split.threshold;
  return split.test << 1 >> ((x >= split.threshold) + 2 * !(x < kUnseen)) & 1;
}

template <bool gaps, class Real>
const Node* step(const Node* node, const Real* row) {
  return child<gaps>(node, row[node->column()]);
}

struct Trees {
  std::span<const Node> nodes;
  std::span<const int64_t> node_start;  // by tree, and the end
  std::span<const uint32_t> depth;      // by tree
  const double* values = nullptr;       // rows of `width` numbers
  std::span<const int64_t> value_start;
  size_t width = 1;
  bool scalar = false;                   // leaves hold their own values
  std::span<const uint32_t> n_levels;    // by column
  const int32_t* level_order = nullptr;  // by tree, column and level: its place, or -1 if unseen
  size_t total_levels = 0;

  size_t size() const { return depth.size(); }
  const Node* root(size_t tree) const { return &nodes[node_start[tree]]; }

  // Adds weight x the leaf's value to `width` sums.
  void add_value(size_t tree, const Node& leaf, double weight, double* sums) const {
    if (scalar) {
      *sums += weight * leaf.threshold;
    } else if (const auto code = static_cast<int64_t>(leaf.threshold); code >= 0) {
      sums[code] += weight;
    } else {
      const double* value = values + (value_start[tree] - 1 - code) * width;
      for (size_t k = 0; k < width; ++k) sums[k] += weight * value[k];
    }
  }
};

}  // namespace bagwood
