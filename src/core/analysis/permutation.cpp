#include "analysis/permutation.hpp"

namespace bagwood {
namespace {

constexpr size_t kRowsInStep = 256;  // that step together

struct Walker {
  const Node* node;
  uint32_t cell;    // where its row begins in the block; its donor's follows
  uint32_t column;  // the one that it borrows
};

class BlockWalk {
 public:
  BlockWalk(size_t rows, size_t columns) : columns_(columns), forked_(rows * columns) {}

  // Returns the walkers that took a detour, each at its leaf.
  template <bool gaps>
  std::span<const Walker> run(const Node* root, const double* cells, size_t count,
                              uint32_t* leaves) {
    follow_paths<gaps>(root, cells, count, leaves);
    for (const Walker& fork : forks_) forked_[fork.cell + fork.column] = false;
    for (size_t i = 0; i < forks_.size(); i += kRowsInStep)
      follow_forks<gaps>(cells, &forks_[i], std::min(kRowsInStep, forks_.size() - i));
    return {forks_.data(), forks_.size()};
  }

 private:
  // Takes each row to its own leaf, noting the first split at which each column would divert it.
  template <bool gaps>
  void follow_paths(const Node* root, const double* cells, size_t count, uint32_t* leaves) {
    const uint32_t columns = columns_;
    const Node* at[kRowsInStep];
    uint32_t row[kRowsInStep];
    for (size_t i = 0; i < count; ++i) at[i] = root, row[i] = i;
    uint8_t* forked = forked_.data();
    forks_.clear();
    for (size_t active = count, kept; active; active = kept) {
      Walker* fork = forks_.extend(active);
      kept = 0;
      for (size_t i = 0; i < active; ++i) {
        const Node* node = at[i];
        const uint32_t own = row[i], cell = own * columns, column = node->column();
        const Node* next = step<gaps>(node, cells + cell);
        const Node* other = step<gaps>(node, cells + cell + columns);
        const uint8_t before = forked[cell + column], diverts = next != other;
        forked[cell + column] = before | diverts;
        *fork = {other, cell, column};
        fork += diverts > before;
        leaves[own] = next - root;
        at[kept] = next, row[kept] = own;
        kept += next != node;
      }
      forks_.resize(fork - forks_.data());
    }
  }

  template <bool gaps>
  void follow_forks(const double* cells, Walker* forks, size_t count) const {
    constexpr int kSteps = 3;
    const size_t columns = columns_;
    Walker* active[kRowsInStep];
    for (size_t i = 0; i < count; ++i) active[i] = forks + i;
    for (size_t kept; count; count = kept) {
      for (int s = 0; s < kSteps; ++s)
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
  std::vector<uint8_t> forked_;  // by row and column
  Buffer<Walker> forks_;
};

}  // namespace

std::vector<std::vector<PermutedLeaf>> find_detours(const Trees& trees, size_t tree,
                                                    const Matrix& matrix, uint32_t* leaves,
                                                    Progress& progress) {
  const uint32_t columns = matrix.columns;
  const size_t n = matrix.rows - 1, most = std::clamp<size_t>((1 << 17) / columns, 1, kRowsInStep);
  const Node* root = trees.root(tree);
  std::vector<std::vector<PermutedLeaf>> detours(columns);
  RowBlock block(trees, matrix);
  BlockWalk walk(most, columns);
  for (size_t first = 0; first < n; first += most) {
    const size_t count = std::min(most, n - first);
    block.load(first, count + 1);
    const bool gaps = block.order_levels(tree, 0, count + 1);
    const auto arrived = gaps ? walk.run<true>(root, block.row(0), count, leaves + first)
                              : walk.run<false>(root, block.row(0), count, leaves + first);
    for (const Walker& walker : arrived)
      detours[walker.column].push_back(
          {uint32_t(first + walker.cell / columns), uint32_t(walker.node - root)});
    progress.check();
  }
  return detours;
}

}  // namespace bagwood
