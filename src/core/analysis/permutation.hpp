// For permutation importance: where rows end up in a tree when each column in turn is shuffled.
//
// Each row borrows from the row after it, its donor. It keeps its path until a split sends the
// donor's value the other way, so only the part of the tree below that split is walked again.
#pragma once

#include "base/threads.hpp"
#include "predict/row_block.hpp"

namespace bagwood {

struct PermutedLeaf {
  uint32_t row, leaf;  // the leaf counts nodes from the root
};

// A row with one column's value replaced by its donor's.
struct Walker {
  const Node* node;
  uint32_t cell;    // where its row begins in the block; its donor's follows
  uint32_t column;  // the one that it borrows
};

class PermutedWalk {
 public:
  PermutedWalk(size_t rows, size_t columns) : columns_(columns), diverted_(rows * columns) {}

  // Returns the walkers that left their row's own path, each at its leaf.
  template <bool gaps>
  std::span<const Walker> run(const Node* root, const double* cells, size_t count,
                              uint32_t* leaves) {
    follow_paths<gaps>(root, cells, count, leaves);
    for (const Walker& walker : walkers_) diverted_[walker.cell + walker.column] = false;
    for (size_t i = 0; i < walkers_.size(); i += tuning::kWalkers)
      follow_diverted<gaps>(cells, &walkers_[i], std::min(tuning::kWalkers, walkers_.size() - i));
    return {walkers_.data(), walkers_.size()};
  }

 private:
  // Takes each row to its own leaf, noting the first split at which each column would divert it.
  template <bool gaps>
  void follow_paths(const Node* root, const double* cells, size_t count, uint32_t* leaves) {
    const uint32_t columns = columns_;
    const Node* at[tuning::kWalkers];
    uint32_t row[tuning::kWalkers];
    for (size_t i = 0; i < count; ++i) {
      at[i] = root;
      row[i] = i;
    }
    uint8_t* diverted = diverted_.data();
    walkers_.clear();
    for (size_t active = count, kept; active; active = kept) {
      Walker* walker = walkers_.extend(active);
      kept = 0;
      for (size_t i = 0; i < active; ++i) {
        const Node* node = at[i];
        const uint32_t number = row[i], cell = number * columns, column = node->column();
        const Node* next = step<gaps>(node, cells + cell);
        const Node* other = step<gaps>(node, cells + cell + columns);
        const uint8_t before = diverted[cell + column], diverts = next != other;
        diverted[cell + column] = before | diverts;
        *walker = {other, cell, column};
        walker += diverts > before;
        leaves[number] = next - root;
        at[kept] = next;
        row[kept] = number;
        kept += next != node;
      }
      walkers_.resize(walker - walkers_.data());
    }
  }

  template <bool gaps>
  void follow_diverted(const double* cells, Walker* walkers, size_t count) const {
    const size_t columns = columns_;
    Walker* active[tuning::kWalkers];
    for (size_t i = 0; i < count; ++i) active[i] = walkers + i;
    for (size_t kept; count; count = kept) {
      for (uint32_t s = 0; s < tuning::kStepsPerRound; ++s)
        for (size_t i = 0; i < count; ++i) {
          Walker& walker = *active[i];
          const size_t borrows = walker.node->column() == walker.column;
          walker.node = step<gaps>(walker.node, cells + walker.cell + borrows * columns);
        }
      kept = 0;
      for (size_t i = 0; i < count; ++i) {
        active[kept] = active[i];
        kept += !active[i]->node->is_leaf();
      }
    }
  }

  size_t columns_;
  std::vector<uint8_t> diverted_;  // by row and column
  Buffer<Walker> walkers_;
};

// By column, the rows that reach another leaf. The matrix's last row is only a donor; the others'
// own leaves go to `leaves`.
inline std::vector<std::vector<PermutedLeaf>> find_permuted_leaves(const Trees& trees, size_t tree,
                                                                   const Matrix& matrix,
                                                                   uint32_t* leaves,
                                                                   Progress& progress) {
  const uint32_t columns = matrix.columns;
  const size_t n = matrix.rows - 1,
               most = std::clamp<size_t>((1 << 17) / columns, 1, tuning::kWalkers);
  const Node* root = trees.root(tree);
  std::vector<std::vector<PermutedLeaf>> moved(columns);
  RowBlock block(trees, matrix);
  PermutedWalk walk(most, columns);
  for (size_t first = 0; first < n; first += most) {
    const size_t count = std::min(most, n - first);
    block.load(first, count + 1);
    const bool gaps = block.order_levels(tree, 0, count + 1);
    const auto arrived = gaps ? walk.run<true>(root, block.row(0), count, leaves + first)
                              : walk.run<false>(root, block.row(0), count, leaves + first);
    for (const Walker& walker : arrived)
      moved[walker.column].push_back(
          {uint32_t(first + walker.cell / columns), uint32_t(walker.node - root)});
    progress.check();
  }
  return moved;
}

}  // namespace bagwood
