// For permutation importance: where rows end up in a tree when each set of columns in turn
// is shuffled. Most sets are one column.
//
// Each row borrows from the row after it, its donor. It keeps its path until a split sends the
// donor's value the other way, so only the part of the tree below that split is walked again.
// With a stride of 1 each donor is the next to borrow. With 2, every other row is only a donor.
#pragma once

#include "base/threads.hpp"
#include "predict/row_block.hpp"

namespace bagwood {

struct PermutedLeaf {
  uint32_t row, leaf;  // the leaf counts nodes from the root
};

// A row with one set's values replaced by its donor's.
struct Walker {
  const Node* node;
  uint32_t cell;  // where its row begins in the block; its donor's follows
  uint32_t set;   // the one that it borrows
};

class PermutedWalk {
 public:
  PermutedWalk(size_t rows, size_t columns, size_t stride, const uint32_t* sets)
      : columns_(columns), stride_(stride), sets_(sets), diverted_(rows * stride * columns) {}

  // Returns the walkers that left their row's own path, each at its leaf.
  template <bool gaps>
  std::span<const Walker> run(const Node* root, const double* cells, size_t count,
                              uint32_t* leaves) {
    follow_paths<gaps>(root, cells, count, leaves);
    for (const Walker& walker : walkers_) diverted_[walker.cell + walker.set] = false;
    for (size_t i = 0; i < walkers_.size(); i += tuning::kWalkers)
      follow_diverted<gaps>(cells, &walkers_[i], std::min(tuning::kWalkers, walkers_.size() - i));
    return {walkers_.data(), walkers_.size()};
  }

 private:
  // Takes each row to its own leaf, noting the first split at which each set would divert it.
  template <bool gaps>
  void follow_paths(const Node* root, const double* cells, size_t count, uint32_t* leaves) {
    const uint32_t columns = columns_, apart = stride_ * columns, *sets = sets_;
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
        const uint32_t number = row[i], cell = number * apart, set = sets[node->column()];
        const Node* next = step<gaps>(node, cells + cell);
        const Node* other = step<gaps>(node, cells + cell + columns);
        const uint8_t before = diverted[cell + set], diverts = next != other;
        diverted[cell + set] = before | diverts;
        *walker = {other, cell, set};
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
          const size_t borrows = sets_[walker.node->column()] == walker.set;
          walker.node = step<gaps>(walker.node, cells + walker.cell + borrows * columns);
        }
      kept = 0;
      for (size_t i = 0; i < count; ++i) {
        active[kept] = active[i];
        kept += !active[i]->node->is_leaf();
      }
    }
  }

  size_t columns_, stride_;
  const uint32_t* sets_;           // by column
  std::vector<uint8_t> diverted_;  // by row and set
  Buffer<Walker> walkers_;
};

// By set, the borrowers that reach another leaf. Their own leaves go to `leaves`.
inline std::vector<std::vector<PermutedLeaf>> find_permuted_leaves(
    const Trees& trees, size_t tree, const Matrix& matrix, size_t stride, const uint32_t* sets,
    uint32_t* leaves, Progress& progress) {
  const uint32_t columns = matrix.columns;
  const size_t n = (matrix.rows + stride - 2) / stride,
               most = std::clamp<size_t>((1 << 17) / columns, 1, tuning::kWalkers);
  const Node* root = trees.root(tree);
  std::vector<std::vector<PermutedLeaf>> moved(columns);
  RowBlock block(trees, matrix);
  PermutedWalk walk(most, columns, stride, sets);
  for (size_t first = 0; first < n; first += most) {
    const size_t count = std::min(most, n - first);
    const size_t loaded = (count - 1) * stride + 2;
    block.load(first * stride, loaded);
    const bool gaps = block.order_levels(tree, 0, loaded);
    const auto arrived = gaps ? walk.run<true>(root, block.row(0), count, leaves + first)
                              : walk.run<false>(root, block.row(0), count, leaves + first);
    for (const Walker& walker : arrived)
      moved[walker.set].push_back(
          {uint32_t(first + walker.cell / (stride * columns)), uint32_t(walker.node - root)});
    progress.check();
  }
  return moved;
}

// By split and row, whether the row would go right if it reached that split.
inline void find_sides(const Trees& trees, size_t tree, const Matrix& matrix,
                       std::span<const uint32_t> splits, bool* sides, Progress& progress) {
  const size_t columns = matrix.columns, most = std::clamp<size_t>((1 << 14) / columns, 1, 256);
  RowBlock block(trees, matrix);
  for (size_t first = 0; first < matrix.rows; first += most) {
    const size_t count = std::min(most, matrix.rows - first);
    block.load(first, count);
    block.order_levels(tree, 0, count);
    for (size_t k = 0; k < splits.size(); ++k) {
      const Node split = trees.root(tree)[splits[k]];
      const double* x = block.row(0) + split.column();
      for (size_t i = 0; i < count; ++i)
        sides[k * matrix.rows + first + i] = goes_right<true>(split, x[i * columns]);
    }
    progress.check();
  }
}

}  // namespace bagwood
