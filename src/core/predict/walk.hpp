// Sends rows down trees: blocks of rows on threads, and within a block, tree after tree.
#pragma once

#include <numeric>

#include "predict/descend.hpp"
#include "predict/packed_walk.hpp"
#include "predict/row_block.hpp"
#include "predict/sparse_walk.hpp"

namespace bagwood {

using tuning::kListedWalkers;

// Reading some trees from end to end is far quicker than missing the cache at each node, if they
// fit there and enough rows will use them. Returns true if walkers must fetch their own nodes.
// Inlined, because GCC may drop a call that does nothing but prefetch.
[[gnu::always_inline]] inline bool prefetch_trees(const Trees& trees, size_t first, size_t count,
                                                  size_t rows) {
  const size_t size = trees.node_start[first + count] - trees.node_start[first];
  if (size > std::min(tuning::kCachedNodes, tuning::kNodesPerWalker * rows * count))
    return size > tuning::kSmallTreeNodes * count;
  for (size_t i = 0; i < size; i += kCacheLine / sizeof(Node))
    __builtin_prefetch(trees.root(first) + i, 0, 2);
  return false;
}

template <class Block>
void walk_block(const Walk& walk, Block& block, size_t first, size_t count, Progress& progress) {
  using Real = typename Block::Real;
  const Trees& trees = walk.trees;
  const size_t columns = walk.matrix.columns;
  const size_t row_lines = (columns * sizeof(Real) + kCacheLine - 1) / kCacheLine;
  // Few rows make up the numbers with more trees.
  size_t trees_at_once = std::min(kListedWalkers / count, trees.size());
  if (trees.total_levels) trees_at_once = std::min(trees_at_once, (1 << 16) / (count * columns));
  if (trees_at_once == 0) trees_at_once = 1;
  block.load(first, count, trees.total_levels ? trees_at_once : 1);
  const ptrdiff_t down = block.row_step();

  const Node* nodes[kListedWalkers + 3];
  const Real* rows[kListedWalkers + 3];
  uint32_t row_numbers[kListedWalkers], ends[kListedWalkers];
  size_t steps = 0;  // since the last check for Ctrl-C
  for (size_t tree = 0; tree < trees.size(); tree += trees_at_once) {
    const size_t n_trees = std::min(trees_at_once, trees.size() - tree);
    // Rows that span a few cache lines are read in no order that the processor could foresee.
    const bool scattered = n_trees == 1 && row_lines > 2 && row_lines < trees.depth[tree] / 2;
    const Prefetch prefetch{prefetch_trees(trees, tree, n_trees, count), scattered ? row_lines : 0};
    for (size_t begin = 0, end; begin < count; begin = end) {
      size_t n = 0;
      uint32_t depth = 0;
      bool gaps = false;
      end = std::min(begin + kListedWalkers, count);
      for (size_t k = 0; k < n_trees; ends[k++] = n) {
        gaps |= block.order_levels(tree + k, begin, end, k);
        depth = std::max(depth, trees.depth[tree + k]);
        const Real* row = block.row(begin, k);
        std::fill_n(nodes + n, end - begin, trees.root(tree + k));
        if (const uint8_t* mask = walk.mask(tree + k)) {
          for (size_t i = first + begin; i < first + end; ++i, row += down) {
            rows[n] = row;
            row_numbers[n] = i;
            n += mask[i / 8] >> i % 8 & 1;
          }
        } else {
          for (size_t i = first + begin; i < first + end; ++i, ++n, row += down) {
            rows[n] = row;
            row_numbers[n] = i;
          }
        }
      }
      (gaps ? descend<true, Real> : descend<false, Real>)(nodes, rows, n, depth, prefetch);
      for (size_t k = 0, from = 0; k < n_trees; from = ends[k++])
        walk.visit({tree + k, {row_numbers + from, row_numbers + ends[k]}, nodes + from});
      if ((steps += (end - begin) * n_trees * (depth + size_t{1})) > 1 << 18) {
        steps = 0;
        progress.check();
      }
    }
  }
}

// Adds one row's leaves to its sums, with none of the set-up of a batch. The row holds no levels.
template <class Real>
void add_row(const Trees& trees, const Real* row, const double* weights, double* sums) {
  const bool gaps = has_missing(row, trees.n_levels.size());
  const Prefetch prefetch{trees.nodes.size() > tuning::kCachedNodes, 0};
  const Node* nodes[kListedWalkers + 3];
  const Real* rows[kListedWalkers + 3];
  for (size_t first = 0; first < trees.size(); first += kListedWalkers) {
    const size_t count = std::min(kListedWalkers, trees.size() - first);
    for (size_t k = 0; k < count; ++k) {
      nodes[k] = trees.root(first + k);
      rows[k] = row;
    }
    const uint32_t depth = std::ranges::max(trees.depth.subspan(first, count));
    (gaps ? descend<true, Real> : descend<false, Real>)(nodes, rows, count, depth, prefetch);
    for (size_t k = 0; k < count; ++k)
      trees.add_value(first + k, *nodes[k], weights ? weights[first + k] : 1, sums);
  }
}

// Calls use(first, count, worker) for blocks of at most so many rows, equally many for each thread.
template <class Use>
void each_block(size_t rows, size_t most, size_t threads, Progress& progress, Use use) {
  const size_t blocks = share_out(rows, most, threads);
  parallel_for(blocks, threads, progress, [&](size_t b, size_t worker) {
    const size_t first = rows * b / blocks;
    use(first, rows * (b + 1) / blocks - first, worker);
  });
}

template <class Block>
void walk_blocks(const Walk& walk, size_t threads, Progress& progress) {
  // Every block reads every tree. Trees that overflow the cache are worth large blocks.
  const size_t bytes = std::clamp<size_t>(walk.trees.nodes.size_bytes() / 2, 1 << 17, 1 << 23);
  const size_t most =
      std::max<size_t>(bytes / sizeof(typename Block::Real) / walk.matrix.columns, 8);
  std::vector<Block> blocks;
  for (size_t i = 0; i < threads; ++i) blocks.emplace_back(walk.trees, walk.matrix);
  each_block(walk.matrix.rows, most, threads, progress,
             [&](size_t first, size_t count, size_t worker) {
               walk_block(walk, blocks[worker], first, count, progress);
             });
}

inline void walk_packed(const Walk& walk, size_t most, size_t threads, Progress& progress) {
  std::vector<PackedWalk> walks;
  for (size_t i = 0; i < threads; ++i) walks.emplace_back(walk);
  each_block(walk.matrix.rows, most, threads, progress,
             [&](size_t first, size_t count, size_t worker) {
               if (walks[worker].run(first, count, progress)) return;
               RowBlock block(walk.trees, walk.matrix);
               walk_block(walk, block, first, count, progress);
             });
}

// About how long a walk is.
inline size_t count_steps(const Trees& trees, const Matrix& matrix) {
  return matrix.rows * std::accumulate(trees.depth.begin(), trees.depth.end(), 2 * trees.size());
}

// Visits every row's leaf in every tree; for any one row, in order of trees and on one thread.
inline void run_walk(const Walk& walk, size_t threads, Progress& progress) {
  const Trees& trees = walk.trees;
  const Matrix& matrix = walk.matrix;
  if (matrix.rows == 0) return;
  threads = std::clamp<size_t>(count_steps(trees, matrix) / tuning::kThreadedSteps, 1, threads);
  if (SparseWalk::suits(matrix)) {
    each_block(
        matrix.rows, SparseWalk::kMostRows, threads, progress,
        [&](size_t first, size_t count, size_t) { SparseWalk(walk, first, count).run(progress); });
  } else if (const size_t most = PackedWalk::block_rows(trees, matrix, threads)) {
    walk_packed(walk, most, threads, progress);
  } else if (!matrix.row_major() || trees.total_levels) {
    walk_blocks<RowBlock>(walk, threads, progress);
  } else if (matrix.single) {
    walk_blocks<BorrowedBlock<float>>(walk, threads, progress);
  } else {
    walk_blocks<BorrowedBlock<double>>(walk, threads, progress);
  }
}

}  // namespace bagwood
