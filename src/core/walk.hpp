// Sends rows down trees. Many walkers step together, so that their cache misses overlap.
#pragma once

#include <limits>

#include "buffer.hpp"
#include "matrix.hpp"
#include "threads.hpp"
#include "trees.hpp"

namespace bagwood {

// A row as walkers read it has NaN for a missing value, this for a level that the tree never saw,
// and for any other level its place in the tree's order.
inline constexpr double kUnseen = std::numeric_limits<double>::infinity();

// One step. `gaps` says whether the row may hold missing or unseen values.
template <bool gaps>
const Node* step(const Node* node, const double* row) {
  const uint32_t test = node->test;
  const double x = row[test >> Node::kFlagBits];
  if constexpr (!gaps) return node + (node->left + ((x >= node->threshold) & test));
  // Which flag decides: none (0), kSplit (1), kMissingRight (2) or kUnseenRight (3).
  const uint32_t flag = (x >= node->threshold) + 2 * !(x < kUnseen);
  return node + (node->left + (test << 1 >> flag & 1));
}

// Moves each walker from its node to its leaf. No tree is deeper than `depth`.
inline constexpr size_t kWalkers = 256;
void descend(const Node** nodes, const double* const* rows, size_t count, uint32_t depth,
             bool gaps);

// Some consecutive rows of a matrix, as walkers read them.
class RowBlock {
 public:
  RowBlock(const Trees& trees, const Matrix& matrix);

  // Several trees can be walked at once only if each has its own copy of the rows' levels.
  void load(size_t first, size_t count, size_t copies = 1);
  // Readies some rows of one copy for a tree, and says whether they have gaps.
  bool order_levels(size_t tree, size_t begin, size_t end, size_t copy = 0);
  double* row(size_t i, size_t copy = 0) const {
    return cells_.data() + (copy % copies_ * count_ + i) * matrix_.columns;
  }

 private:
  struct Category {
    uint32_t column, start;
  };

  void load_dense();
  void scatter_sparse(bool erase);

  const Trees& trees_;
  const Matrix& matrix_;
  std::vector<Category> categories_;
  size_t first_ = 0, count_ = 0, copies_ = 1;
  bool any_missing_ = false;
  Buffer<double> cells_;
  Buffer<int32_t> levels_;  // by row and category: index in a tree's order, or -1 for a gap
};

// Some rows' leaves in one tree.
struct Arrivals {
  size_t tree;
  std::span<const uint32_t> rows;
  const Node* const* leaves;
};

// Visits every row's leaf in every tree; for any one row, in order of trees and on one thread.
// With `masks` (Bags::left_out, tree by tree), only the rows whose bit is set.
void walk(const Trees& trees, const Matrix& matrix, const uint8_t* masks, size_t threads,
          Watch& watch, const std::function<void(const Arrivals&)>& visit);

}  // namespace bagwood
