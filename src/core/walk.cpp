#include "walk.hpp"

#include <cmath>
#include <memory>

#include "simd.hpp"

namespace bagwood {
namespace {

// One step for each walker: as step(), but the arithmetic is done for four at a time.
template <bool gaps>
void step_all(const Node** nodes, const double* const* rows, size_t count) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const auto node = [=](size_t k) { return load<Double2>(nodes[i + k]); };
    const auto value = [=](size_t k) { return rows[i + k][nodes[i + k]->column()]; };
    const Double4 a = join(node(0), node(2)), b = join(node(1), node(3));
    const Double4 x{value(0), value(1), value(2), value(3)};
    const Bits4 link = (Bits4)odds(a, b);  // `left`, below `test`
    Bits4 right = (Bits4)at_least(x, evens(a, b)) & link >> 32;
    if constexpr (gaps) {
      const Bits4 unseen = (Bits4)equal(x, splat(kUnseen)), known = (Bits4)equal(x, x);
      right = (right & ~unseen) | (link >> 33 & ~known) | (link >> 34 & unseen);
    }
    store(nodes + i, load<Bits4>(nodes + i) + ((link & UINT32_MAX) + (right & 1)) * sizeof(Node));
  }
  for (; i < count; ++i) nodes[i] = step<gaps>(nodes[i], rows[i]);
}

template <bool gaps>
void descend(const Node** nodes, const double* const* rows, size_t count, uint32_t depth) {
  constexpr uint32_t kSteps = 3;
  // Few rows end within the first third of a tree's depth.
  const uint32_t first_steps = depth <= 10 ? depth : std::min<uint32_t>(depth / 3 + 2, 14);
  for (uint32_t s = 0; s < first_steps; ++s) step_all<gaps>(nodes, rows, count);
  if (first_steps == depth) return;

  // Every few steps, those that have arrived are dropped.
  const Node* at[kWalkers];
  const double* row[kWalkers];
  uint32_t walker[kWalkers];
  size_t active = 0;
  for (size_t i = 0; i < count; ++i) {
    at[active] = nodes[i], row[active] = rows[i], walker[active] = i;
    active += !nodes[i]->is_leaf();
  }
  while (active) {
    for (uint32_t s = 0; s < kSteps; ++s) step_all<gaps>(at, row, active);
    size_t kept = 0;
    for (size_t i = 0; i < active; ++i) {
      const Node* node = nodes[walker[i]] = at[i];
      at[kept] = node, row[kept] = row[i], walker[kept] = walker[i];
      kept += !node->is_leaf();
    }
    active = kept;
  }
}

void walk_block(const Trees& trees, RowBlock& block, size_t first, size_t count, size_t columns,
                const uint8_t* masks, size_t mask_size, Watch& watch,
                const std::function<void(const Arrivals&)>& visit) {
  // Walkers' rows should stay in the nearest cache. Few rows make up the numbers with more trees.
  const size_t group = std::min(count, std::clamp<size_t>(4096 / columns, 64, kWalkers));
  size_t abreast = std::min(kWalkers / count, trees.size());
  if (trees.total_levels) abreast = std::min(abreast, (1 << 16) / (count * columns));
  if (group < count || abreast == 0) abreast = 1;
  block.load(first, count, trees.total_levels ? abreast : 1);

  const Node* nodes[kWalkers];
  const double* rows[kWalkers];
  uint32_t row_numbers[kWalkers], ends[kWalkers];
  size_t steps = 0;  // since the last look at the watch
  for (size_t tree = 0; tree < trees.size(); tree += abreast) {
    const size_t n_trees = std::min(abreast, trees.size() - tree);
    for (size_t begin = 0, end; begin < count; begin = end) {
      size_t n = 0;
      uint32_t depth = 0;
      bool gaps = false;
      end = std::min(begin + group, count);
      for (size_t k = 0; k < n_trees; ends[k++] = n) {
        gaps |= block.order_levels(tree + k, begin, end, k);
        depth = std::max(depth, trees.depth[tree + k]);
        const Node* root = trees.root(tree + k);
        const uint8_t* mask = masks ? masks + (tree + k) * mask_size : nullptr;
        const double* row = block.row(begin, k);
        std::fill_n(nodes + n, end - begin, root);
        if (mask) {
          for (size_t i = first + begin; i < first + end; ++i, row += columns) {
            rows[n] = row, row_numbers[n] = i;
            n += mask[i / 8] >> i % 8 & 1;
          }
        } else {
          for (size_t i = first + begin; i < first + end; ++i, ++n, row += columns)
            rows[n] = row, row_numbers[n] = i;
        }
      }
      // Walkers read their rows in no order that the processor could foresee.
      if (count * columns > 1 << 16 && columns < 8 * depth)
        for (const double* row : std::span(rows, n))
          for (size_t j = 0; j < columns; j += 8) __builtin_prefetch(row + j);
      bagwood::descend(nodes, rows, n, depth, gaps);
      for (size_t k = 0, from = 0; k < n_trees; from = ends[k++])
        visit({tree + k, {row_numbers + from, row_numbers + ends[k]}, nodes + from});
      if ((steps += (end - begin) * n_trees * (depth + size_t{1})) > 1 << 18)
        steps = 0, watch.check();
    }
  }
}

}  // namespace

void descend(const Node** nodes, const double* const* rows, size_t count, uint32_t depth,
             bool gaps) {
  (gaps ? descend<true> : descend<false>)(nodes, rows, count, depth);
}

RowBlock::RowBlock(const Trees& trees, const Matrix& matrix) : trees_(trees), matrix_(matrix) {
  for (uint32_t j = 0, start = 0; start < trees.total_levels; start += trees.n_levels[j++])
    if (trees.n_levels[j]) categories_.push_back({j, start});
}

void RowBlock::load(size_t first, size_t count, size_t copies) {
  const size_t size = count * matrix_.columns;
  if (matrix_.sparse()) scatter_sparse(true);
  const size_t zeroed = cells_.size();
  first_ = first, count_ = count, copies_ = copies, any_missing_ = false;
  if (matrix_.sparse()) {
    if (size > zeroed) std::fill_n(cells_.extend(size - zeroed), size - zeroed, 0);
    return scatter_sparse(false);
  }
  cells_.resize(size * copies);
  load_dense();

  int32_t* level = levels_.resize(count * categories_.size());
  for (size_t i = 0; i < count && !categories_.empty(); ++i)
    for (const Category& category : categories_) {
      double& x = row(i)[category.column];
      const bool known = x >= 0 && x < trees_.n_levels[category.column];
      *level++ = known ? category.start + static_cast<int32_t>(x) : -1;
      if (!known && !std::isnan(x)) x = kUnseen, any_missing_ = true;
    }
  for (size_t copy = 1; copy < copies; ++copy) std::copy_n(row(0), size, row(0, copy));
}

void RowBlock::load_dense() {
  const ptrdiff_t n = count_, d = matrix_.columns;
  const ptrdiff_t down = matrix_.row_step, across = matrix_.column_step;
  double* cells = cells_.data();
  const bool any_odd = matrix_.typed([&]<class Real>(const Real* x) {
    std::conditional_t<sizeof(Real) == 4, int32_t, int64_t> odd = 0;
    const auto take = [&odd](Real value) {
      odd |= -decltype(odd)(!(std::abs(value) < std::numeric_limits<Real>::infinity()));
      return value;
    };
    x += static_cast<ptrdiff_t>(first_) * down;
    if (across == 1 && down == d) {
      for (ptrdiff_t c = 0; c < n * d; ++c) cells[c] = take(x[c]);
    } else {  // a few rows at a time, so that both layouts stay in cache
      for (ptrdiff_t top = 0; top < n; top += 32)
        for (ptrdiff_t j = 0, end = std::min(top + 32, n); j < d; ++j)
          for (ptrdiff_t i = top; i < end; ++i) cells[i * d + j] = take(x[i * down + j * across]);
    }
    return odd != 0;
  });
  if (any_odd && std::any_of(cells, cells + n * d, [](double x) { return std::isinf(x); }))
    throw InfiniteValue();
  any_missing_ = any_odd;
}

void RowBlock::scatter_sparse(bool erase) {
  for (size_t i = 0; i < count_; ++i)
    for (int64_t e = matrix_.row_start[first_ + i]; e < matrix_.row_start[first_ + i + 1]; ++e) {
      const double x = row(i)[matrix_.column_of[e]] = erase ? 0 : matrix_.entries()[e];
      if (std::isinf(x)) throw InfiniteValue();
      any_missing_ |= std::isnan(x);
    }
}

bool RowBlock::order_levels(size_t tree, size_t begin, size_t end, size_t copy) {
  bool gaps = any_missing_;
  const int32_t* order = trees_.level_order + tree * trees_.total_levels;
  const size_t n_categories = categories_.size(), columns = matrix_.columns;
  for (size_t c = 0; c < n_categories; ++c) {
    double* cell = row(begin, copy) + categories_[c].column;
    for (size_t i = begin; i < end; ++i, cell += columns) {
      const int32_t level = levels_[i * n_categories + c];
      if (level < 0) continue;
      gaps |= order[level] < 0;
      *cell = order[level] < 0 ? kUnseen : order[level];
    }
  }
  return gaps;
}

void walk(const Trees& trees, const Matrix& matrix, const uint8_t* masks, size_t threads,
          Watch& watch, const std::function<void(const Arrivals&)>& visit) {
  const size_t n = matrix.rows;
  if (n == 0) return;
  threads = std::clamp<size_t>(n * trees.size() / 8192, 1, threads);
  // Every block reads every tree. Trees that overflow the cache are worth large blocks.
  const size_t bytes = std::clamp<size_t>(trees.nodes.size_bytes() / 2, 1 << 17, 1 << 23);
  const size_t most = std::max<size_t>(bytes / sizeof(double) / matrix.columns, 8);
  const size_t blocks = std::min(n, (n + most * threads - 1) / (most * threads) * threads);

  std::vector<RowBlock> rooms;
  for (size_t i = 0; i < threads; ++i) rooms.emplace_back(trees, matrix);
  parallel_for(blocks, threads, watch, [&](size_t b, size_t worker) {
    const size_t first = n * b / blocks, end = n * (b + 1) / blocks;
    walk_block(trees, rooms[worker], first, end - first, matrix.columns, masks, (n + 7) / 8, watch,
               visit);
  });
}

}  // namespace bagwood
