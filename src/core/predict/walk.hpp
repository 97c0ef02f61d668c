// Sends rows down trees. A walker is one row in one tree. Many step together, so that their cache
// misses overlap.
#pragma once

#include <numeric>

#include "base/simd.hpp"
#include "predict/row_block.hpp"
#include "predict/sparse_walk.hpp"

namespace bagwood {

using tuning::kWalkers;

// One step for each walker: as step(), but the arithmetic is done for four at a time.
// The arrays must have valid walkers up to the next multiple of four.
template <bool gaps, class Real>
void step_all(const Node** nodes, const Real* const* rows, size_t count) {
  typedef Real Real4 __attribute__((vector_size(4 * sizeof(Real))));
  for (size_t i = 0; i < count; i += 4) {
    const auto node = [=](size_t k) { return load<Double2>(nodes[i + k]); };
    const auto value = [=](size_t k) { return rows[i + k][nodes[i + k]->column()]; };
    const Double4 a = join(node(0), node(2)), b = join(node(1), node(3));
    const Double4 x = as_doubles(Real4{value(0), value(1), value(2), value(3)});
    const Bits4 link = (Bits4)odds(a, b);  // `left`, below `test`
    Bits4 right = (Bits4)at_least(x, evens(a, b)) & link >> 32;
    if constexpr (gaps) {
      const Bits4 unseen = (Bits4)equal(x, splat(kUnseen)), known = (Bits4)equal(x, x);
      right = (right & ~unseen) | (link >> 33 & ~known) | (link >> 34 & unseen);
    }
    store(nodes + i, load<Bits4>(nodes + i) + ((link & UINT32_MAX) + (right & 1)) * sizeof(Node));
  }
}

// Moves each walker from its node to its leaf. No tree is deeper than `depth`.
template <bool gaps, class Real>
void descend(const Node** nodes, const Real** rows, size_t count, uint32_t depth) {
  static constexpr Node kIdle{};
  if (count == 0) return;
  const auto take_steps = [row = rows[0]](const Node** at, const Real** own, size_t n,
                                          uint32_t steps) {
    std::fill_n(at + n, 3, &kIdle);
    std::fill_n(own + n, 3, row);
    while (steps--) step_all<gaps>(at, own, n);
  };
  // Few rows end within the first third of a tree's depth.
  const uint32_t first_steps = depth <= 10 ? depth : std::min<uint32_t>(depth / 3 + 2, 14);
  take_steps(nodes, rows, count, first_steps);
  if (first_steps == depth) return;

  // Every few steps, those that have arrived are dropped.
  const Node* at[kWalkers + 3];
  uint32_t walker[kWalkers];
  size_t active = 0;
  for (size_t i = 0; i < count; ++i) {
    at[active] = nodes[i], rows[active] = rows[i], walker[active] = i;
    active += !nodes[i]->is_leaf();
  }
  while (active) {
    take_steps(at, rows, active, tuning::kStepsPerRound);
    size_t kept = 0;
    for (size_t i = 0; i < active; ++i) {
      const Node* node = nodes[walker[i]] = at[i];
      at[kept] = node, rows[kept] = rows[i], walker[kept] = walker[i];
      kept += !node->is_leaf();
    }
    active = kept;
  }
}

template <class Block>
void walk_block(const Walk& walk, Block& block, size_t first, size_t count, Progress& progress) {
  using Real = typename Block::Real;
  const Trees& trees = walk.trees;
  const size_t columns = walk.matrix.columns, row_bytes = columns * sizeof(Real);
  // Walkers' rows should stay in the nearest cache. Few rows make up the numbers with more trees.
  const size_t group = std::min(count, std::clamp<size_t>((1 << 15) / row_bytes, 64, kWalkers));
  size_t trees_at_once = std::min(kWalkers / count, trees.size());
  if (trees.total_levels) trees_at_once = std::min(trees_at_once, (1 << 16) / (count * columns));
  if (group < count || trees_at_once == 0) trees_at_once = 1;
  block.load(first, count, trees.total_levels ? trees_at_once : 1);
  const ptrdiff_t down = block.row_step();

  const Node* nodes[kWalkers + 3];
  const Real* rows[kWalkers + 3];
  uint32_t row_numbers[kWalkers], ends[kWalkers];
  size_t steps = 0;  // since the last check for Ctrl-C
  for (size_t tree = 0; tree < trees.size(); tree += trees_at_once) {
    const size_t n_trees = std::min(trees_at_once, trees.size() - tree);
    for (size_t begin = 0, end; begin < count; begin = end) {
      size_t n = 0;
      uint32_t depth = 0;
      bool gaps = false;
      end = std::min(begin + group, count);
      for (size_t k = 0; k < n_trees; ends[k++] = n) {
        gaps |= block.order_levels(tree + k, begin, end, k);
        depth = std::max(depth, trees.depth[tree + k]);
        const Real* row = block.row(begin, k);
        std::fill_n(nodes + n, end - begin, trees.root(tree + k));
        if (const uint8_t* mask = walk.mask(tree + k)) {
          for (size_t i = first + begin; i < first + end; ++i, row += down) {
            rows[n] = row, row_numbers[n] = i;
            n += mask[i / 8] >> i % 8 & 1;
          }
        } else {
          for (size_t i = first + begin; i < first + end; ++i, ++n, row += down)
            rows[n] = row, row_numbers[n] = i;
        }
      }
      // Walkers read their rows in no order that the processor could foresee.
      if (count * row_bytes > 1 << 19 && row_bytes < 64 * depth)
        for (const Real* row : std::span(rows, n))
          for (size_t j = 0; j < columns; j += 64 / sizeof(Real)) __builtin_prefetch(row + j);
      (gaps ? descend<true, Real> : descend<false, Real>)(nodes, rows, n, depth);
      for (size_t k = 0, from = 0; k < n_trees; from = ends[k++])
        walk.visit({tree + k, {row_numbers + from, row_numbers + ends[k]}, nodes + from});
      if ((steps += (end - begin) * n_trees * (depth + size_t{1})) > 1 << 18)
        steps = 0, progress.check();
    }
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

// Visits every row's leaf in every tree; for any one row, in order of trees and on one thread.
inline void run_walk(const Walk& walk, size_t threads, Progress& progress) {
  const Trees& trees = walk.trees;
  const Matrix& matrix = walk.matrix;
  if (matrix.rows == 0) return;
  const size_t steps = std::accumulate(trees.depth.begin(), trees.depth.end(), 2 * trees.size());
  threads = std::clamp<size_t>(matrix.rows * steps / tuning::kThreadedSteps, 1, threads);
  if (SparseWalk::suits(matrix)) {
    each_block(
        matrix.rows, SparseWalk::kMostRows, threads, progress,
        [&](size_t first, size_t count, size_t) { SparseWalk(walk, first, count).run(progress); });
  } else if (!matrix.row_major() || trees.total_levels) {
    walk_blocks<RowBlock>(walk, threads, progress);
  } else if (matrix.single) {
    walk_blocks<BorrowedBlock<float>>(walk, threads, progress);
  } else {
    walk_blocks<BorrowedBlock<double>>(walk, threads, progress);
  }
}

}  // namespace bagwood
